#pragma once

#include <atomic>

#include "libconsistency/core/shape.hpp"

namespace consistency {

/// What the seed in flight is busy with. Its threads write it, and a progress line reads it.
struct Activity {
  std::atomic<const char*> stage = nullptr;
  std::atomic<Index> done = 0;
  std::atomic<Index> total = 0;  ///< In elements. Zero where the stage cannot be measured.

  // These two take null, for a run that nobody watches.
  static void begin(Activity* activity, const char* stage, Index total = 0) {
    if (activity == nullptr) return;
    activity->stage.store(stage, std::memory_order_relaxed);
    activity->done.store(0, std::memory_order_relaxed);
    activity->total.store(total, std::memory_order_relaxed);
  }
  static void advance(Activity* activity, Index elements) {
    if (activity != nullptr) activity->done.fetch_add(elements, std::memory_order_relaxed);
  }
};

}  // namespace consistency
