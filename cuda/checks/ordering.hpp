#pragma once

#include <map>
#include <memory>

#include "cuda/machine/grid.hpp"
#include "cuda/machine/shadow.hpp"

namespace consistency::cuda::checks {

using sim::Access;

/// The happens-before relation of the simulated threads: which earlier accesses must precede the
/// running thread's on any device. The Watcher owns one. It holds a logical clock, and the times of
/// the launch, the blocks, and their last barriers and atomics.
class HappensBefore {
 public:
  /// The time of what the host wrote.
  static constexpr std::uint64_t beginning = 1;

  std::uint64_t tick() { return ++now_; }
  void start_launch();
  void enter_block(std::uint32_t rank, unsigned threads);
  void end_block();
  void pass_barrier() { block_->barrier_time = tick(); }
  void release(unsigned warp, sim::WarpClocks& barrier);
  void acquire(unsigned warp, const sim::WarpClocks& barrier);
  void sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp);
  void pass_shuffle(unsigned warp) { block_->warps_shuffled.at(warp) = tick(); }
  /// Records an integer atomic, which threads use as a counter or a lock to hand work over. It
  /// releases the earlier accesses of its thread and block. With `follows_another` it also acquires
  /// those that others released.
  void signal(unsigned thread, bool releases, bool follows_another);

  Access stamp(unsigned thread, Access::Kind kind, const void* code) const {
    return {now_, code, block_->rank, static_cast<std::uint16_t>(thread), kind};
  }

  std::uint64_t launch_time() const { return launch_time_; }
  bool is_in_this_launch(const Access& access) const { return access.time >= launch_time_; }
  bool is_in_this_block(const Access& access) const {
    return access.time >= block_->start_time && access.block == block_->rank;
  }

  bool is_since_barrier(const Access& access) const {
    return access.time >= block_->barrier_time && access.block == block_->rank;
  }

  bool comes_before(const Access& earlier, unsigned thread) const {
    if (!is_in_this_launch(earlier)) return true;
    if (!is_in_this_block(earlier)) {
      return block_->has_acquired && earlier.block < blocks_published_.size() &&
             earlier.time < blocks_published_[earlier.block];
    }
    return earlier.thread == thread || earlier.time < block_->barrier_time ||
           is_handed_over(earlier, thread);
  }

  /// A device runs a warp's lanes together at a shuffle, but promises no order of memory there.
  bool comes_before_a_shuffle(const Access& earlier, unsigned thread) const {
    return is_in_this_block(earlier) && earlier.thread / 32 == thread / 32 &&
           earlier.time < block_->warps_shuffled.at(thread / 32);
  }

 private:
  struct Thread {
    sim::Lanes<std::uint64_t> lanes_synced{};  ///< When it last met each lane of its warp.
    std::uint64_t published = 0;
    bool has_acquired = false;
  };

  struct Block {
    std::uint32_t rank = 0;
    std::uint64_t start_time = 0, barrier_time = 0;
    bool has_acquired = false;
    sim::WarpClocks warps_synced{}, warps_shuffled{};
    sim::Lanes<sim::WarpClocks> acquired{};
    std::vector<Thread> threads;
  };

  bool is_handed_over(const Access& earlier, unsigned thread) const;

  std::uint64_t now_ = beginning;
  std::uint64_t launch_time_ = beginning + 1;
  std::vector<std::uint64_t> blocks_published_;
  std::map<std::uint32_t, std::unique_ptr<Block>> started_;
  std::unique_ptr<Block> ended_ = std::make_unique<Block>();  ///< For the next block to use.
  Block* block_ = ended_.get();
};

}  // namespace consistency::cuda::checks
