#include "cuda/checks/ordering.hpp"

#include <algorithm>
#include <bit>

// The clock only goes forward, so what an earlier block or launch left behind never needs clearing.
namespace consistency::cuda::checks {

void HappensBefore::start_launch() { launch_time_ = ++now_; }

void HappensBefore::start_block(std::uint32_t block, unsigned threads) {
  block_ = block;
  block_time_ = barrier_time_ = ++now_;
  block_has_acquired_ = false;
  for (unsigned thread = 0; thread < threads; ++thread) threads_[thread].has_acquired = false;
}

void HappensBefore::sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp) {
  ++now_;
  if (is_whole_warp) {
    warps_synced_.at(warp) = now_;
    return;
  }
  std::array<std::uint64_t, 32> known{};
  for (unsigned left = lanes; left != 0; left &= left - 1) {
    const Thread& member = threads_[warp * 32 + std::countr_zero(left)];
    std::ranges::transform(known, member.lanes_synced, known.begin(), std::ranges::max);
    known.at(std::countr_zero(left)) = now_;
  }
  for (unsigned left = lanes; left != 0; left &= left - 1)
    threads_[warp * 32 + std::countr_zero(left)].lanes_synced = known;
}

void HappensBefore::signal(unsigned thread, bool follows_another) {
  if (blocks_published_.size() <= block_) blocks_published_.resize(block_ + 1);
  blocks_published_[block_] = threads_[thread].published = ++now_;
  threads_[thread].has_acquired |= follows_another;
  block_has_acquired_ |= follows_another;
}

bool HappensBefore::comes_before(const Access& earlier, unsigned thread) const {
  if (!is_in_this_launch(earlier)) return true;
  if (!is_in_this_block(earlier)) {
    return block_has_acquired_ && earlier.block < blocks_published_.size() &&
           earlier.time < blocks_published_[earlier.block];
  }
  if (earlier.thread == thread || earlier.time < barrier_time_) return true;
  const Thread& own = threads_[thread];
  if (own.has_acquired && earlier.time < threads_[earlier.thread].published) return true;
  return earlier.thread / 32 == thread / 32 &&
         earlier.time <
             std::max(warps_synced_.at(thread / 32), own.lanes_synced.at(earlier.thread % 32));
}

}  // namespace consistency::cuda::checks
