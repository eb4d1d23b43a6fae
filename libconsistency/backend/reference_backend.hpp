#pragma once

#include "libconsistency/backend/backend.hpp"

namespace consistency {
namespace reference {
class Definitions;
}

/// The plain definitions as a context. Only the results are rounded to the context's type.
class ReferenceBackend final : public Backend {
 public:
  explicit ReferenceBackend(const reference::Definitions& definitions)
      : definitions_(definitions) {}

  std::string name() const override { return "reference"; }
  Availability availability() const override;
  std::unique_ptr<Runner> prepare(const Program& program, const Context& context) const override;

 private:
  const reference::Definitions& definitions_;
};

}  // namespace consistency
