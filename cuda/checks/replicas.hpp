#pragma once

#include <array>
#include <functional>
#include <map>

#include "cuda/machine/shadow.hpp"

namespace consistency::cuda::checks {

/// Where a Triton tensor has fewer elements than the block has threads, the spare threads load
/// copies and then do nothing with them. In a kernel that works in place those loads race, and no
/// harm comes of it. So such a race is held back until its reader has an effect: a write, or a
/// meeting with other lanes.
class Replicas {
 public:
  void start_block() {
    effects_.fill(0);
    held_back_.clear();
  }

  std::uint8_t effects_of(unsigned thread) const { return effects_[thread]; }

  void note_effect(unsigned thread) {
    effects_[thread] += effects_[thread] < too_many ? 1 : 0;
    if (!held_back_.empty() && held_back_.contains(thread)) held_back_.extract(thread).mapped()();
  }

  /// False if the reader has had an effect since, so that the race is to be reported now.
  bool hold_back(const sim::Access& read, const std::function<void()>& report) {
    if (read.effects != effects_[read.thread] || read.effects == too_many) return false;
    held_back_.try_emplace(read.thread, report);
    return true;
  }

 private:
  static constexpr std::uint8_t too_many = 255;

  std::array<std::uint8_t, 1024> effects_{};
  std::map<unsigned, std::function<void()>> held_back_;
};

}  // namespace consistency::cuda::checks
