#pragma once

#include "libconsistency/backend/backend.hpp"

namespace consistency {

/// A backend that forwards to `preferred` if that is available, and otherwise to `fallback`. This
/// is how "gpu" picks the real device or the simulator.
class FallbackBackend final : public Backend {
 public:
  FallbackBackend(std::string name, const Backend& preferred, const Backend& fallback)
      : name_(std::move(name)), preferred_(preferred), fallback_(fallback) {}

  std::string name() const override { return name_; }

  const Backend& resolved() const override {
    return preferred_.availability().available ? preferred_ : fallback_;
  }

  Availability availability() const override { return resolved().availability(); }
  bool shows_intermediates() const override { return fallback_.shows_intermediates(); }

  std::unique_ptr<Runner> prepare(const Program& program, const Context& context) const override {
    return resolved().prepare(program, context);
  }

 private:
  std::string name_;
  const Backend& preferred_;
  const Backend& fallback_;
};

}  // namespace consistency
