#pragma once

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/backend/device.hpp"
#include "libconsistency/backend/kernel.hpp"

namespace consistency {

/// A backend that runs a program node by node, with one guarded kernel call for each step.
class KernelBackend final : public Backend {
 public:
  struct Parts {
    std::string name;
    KernelTable kernels;
    std::function<Availability()> availability;
    std::function<std::unique_ptr<Device>()> open_device;
    bool is_deterministic = false;  ///< Its kernels give the same bits on every call.
  };

  explicit KernelBackend(Parts parts) : parts_(std::move(parts)) {}

  std::string name() const override { return parts_.name; }
  Availability availability() const override { return parts_.availability(); }
  bool shows_intermediates() const override { return true; }
  std::unique_ptr<Runner> prepare(const Program& program, const Context& context) const override;

 private:
  Parts parts_;
};

}  // namespace consistency
