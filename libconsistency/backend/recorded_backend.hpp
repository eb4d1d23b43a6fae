#pragma once

#include "libconsistency/backend/backend.hpp"

namespace consistency {

/// A backend that computes nothing, and returns results that were read from a tensor file. A
/// recording counts only as the training pass.
class RecordedBackend final : public Backend {
 public:
  static constexpr const char* backend_name = "recorded";

  std::string name() const override { return backend_name; }
  Names own_keys() const override { return {"file", "tensor"}; }
  Availability availability() const override {
    return {true, "results computed elsewhere, read from a tensor file"};
  }

  std::unique_ptr<Runner> prepare(const Program& /*program*/,
                                  const Context& context) const override {
    return std::make_unique<Replay>(context.recording);
  }

 private:
  class Replay final : public Runner {
   public:
    explicit Replay(const Tensors& recording) : recording_(recording) {}

    PassOutput run(const Tensors& sources, Phase phase, Seed /*schedule*/) override {
      PassOutput output{sources};
      for (std::size_t id = 0; phase == Phase::train && id < sources.size(); ++id) {
        if (recording_[id]) output.tensors[id] = recording_[id];
      }
      return output;
    }

   private:
    const Tensors& recording_;
  };
};

}  // namespace consistency
