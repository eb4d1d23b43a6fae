#pragma once

#include <array>

#include "cuda/machine/memory.hpp"

namespace consistency::cuda::checks {

using sim::Access;

/// The happens-before relation of the simulated threads: which earlier accesses must precede the
/// running thread's on any device. The Watcher owns one. It holds a logical clock, and the times of
/// the launch, the block, and the last barriers and atomics.
class HappensBefore {
 public:
  void start_launch();
  void start_block(std::uint32_t block, unsigned threads);
  void pass_barrier() { barrier_time_ = ++now_; }
  void sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp);
  /// Records an integer atomic, which threads use as a counter or a lock to hand work over. It
  /// releases the earlier accesses of its thread and block. With `follows_another` it also acquires
  /// those that others released.
  void signal(unsigned thread, bool follows_another);

  Access stamp(unsigned thread, Access::Kind kind, const void* code) const {
    return {now_, code, block_, static_cast<std::uint16_t>(thread), kind};
  }

  bool is_in_this_launch(const Access& access) const { return access.time >= launch_time_; }
  bool is_in_this_block(const Access& access) const { return access.time >= block_time_; }
  bool comes_before(const Access& earlier, unsigned thread) const;

 private:
  struct Thread {
    std::array<std::uint64_t, 32> lanes_synced{};  ///< When it last met each lane of its warp.
    std::uint64_t published = 0;
    bool has_acquired = false;
  };

  std::uint64_t now_ = 1;
  std::uint64_t launch_time_ = 1;
  std::uint64_t block_time_ = 1;
  std::uint64_t barrier_time_ = 1;
  std::uint32_t block_ = 0;
  std::array<std::uint64_t, 32> warps_synced_{};
  std::vector<Thread> threads_ = std::vector<Thread>(1024);
  std::vector<std::uint64_t> blocks_published_;
  bool block_has_acquired_ = false;
};

}  // namespace consistency::cuda::checks
