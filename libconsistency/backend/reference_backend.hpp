#pragma once

#include "libconsistency/backend/backend.hpp"

namespace consistency {
namespace reference {
class Definitions;
}

/// A backend that runs the operators' references in extended precision. Only the results are
/// rounded to the context's dtype.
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
