#pragma once

#include <algorithm>

#include "libconsistency/backend/backend.hpp"

namespace consistency {

/// A backend that computes nothing, and returns results that were read from a tensor file. A
/// recording is of one pass: training, unless the context's "phase" says otherwise.
class RecordedBackend final : public Backend {
 public:
  static constexpr const char* backend_name = "recorded";

  std::string name() const override { return backend_name; }
  Names own_keys() const override { return {"file", "tensor", "phase"}; }
  Availability availability() const override {
    return {true, "results computed elsewhere, read from a tensor file"};
  }

  std::unique_ptr<Runner> prepare(const Program& program, const Context& context) const override {
    return std::make_unique<Replay>(program, context);
  }

 private:
  class Replay final : public Runner {
   public:
    Replay(const Program& program, const Context& context)
        : recording_(context.recording),
          phase_(context.recorded_phase),
          is_forward_only_(std::ranges::none_of(
              program.input_grads, [&](TensorId id) { return recording_[id] != nullptr; })) {}

    PassOutput run(const Tensors& sources, Phase phase, Seed /*schedule*/) override {
      PassOutput output{.tensors = sources, .is_forward_only = is_forward_only_};
      for (std::size_t id = 0; phase == phase_ && id < sources.size(); ++id) {
        if (recording_[id]) output.tensors[id] = recording_[id];
      }
      return output;
    }

   private:
    const Tensors& recording_;
    Phase phase_;
    bool is_forward_only_;
  };
};

}  // namespace consistency
