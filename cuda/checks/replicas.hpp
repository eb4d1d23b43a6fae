#pragma once

#include <array>
#include <functional>
#include <map>

#include "cuda/machine/shadow.hpp"

namespace consistency::cuda::checks {

/// Where a Triton tensor has fewer elements than the block has threads, the spare threads load
/// copies and then do nothing with them. In a kernel that works in place those loads race, and no
/// harm comes of it. So such a race is held back until its reader passes on what it read.
class Replicas {
 public:
  /// A bit for each load of the kernel. Several may share one. Bit 0 is for any other read.
  using Loads = std::uint64_t;

  std::uint8_t running_load = 0;

  void start_block() {
    passed_on_.fill(1);
    held_back_.clear();
  }

  /// The thread stores what it made of these loads, branches on it, or gives it to other lanes.
  void pass_on(unsigned thread, Loads loads) {
    Loads fresh = loads & ~passed_on_[thread];
    passed_on_[thread] |= loads;
    for (; fresh != 0 && !held_back_.empty(); fresh &= fresh - 1) {
      if (auto held = held_back_.extract({thread, std::countr_zero(fresh)})) held.mapped()();
    }
  }

  /// False if the race is to be reported now.
  bool hold_back(const sim::Access& read, const std::function<void()>& report) {
    if ((passed_on_[read.thread] >> read.load & 1) != 0) return false;
    held_back_.try_emplace({read.thread, read.load}, report);
    return true;
  }

 private:
  std::array<Loads, 1024> passed_on_{};
  std::map<std::pair<unsigned, int>, std::function<void()>> held_back_;
};

}  // namespace consistency::cuda::checks
