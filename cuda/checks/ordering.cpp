#include "cuda/checks/ordering.hpp"

#include <algorithm>

// The clock only goes forward, so what an earlier block or launch left behind never needs clearing.
namespace consistency::cuda::checks {
namespace {

void join(sim::WarpClocks& into, const sim::WarpClocks& other) {
  std::ranges::transform(into, other, into.begin(), std::ranges::max);
}

}  // namespace

void HappensBefore::start_launch() {
  launch_time_ = tick();
  if (!ended_) ended_ = std::make_unique<Block>();
  block_ = ended_.get();
  started_.clear();
}

void HappensBefore::enter_block(std::uint32_t rank, unsigned threads) {
  std::unique_ptr<Block>& own = started_[rank];
  if (!own) {
    own = ended_ ? std::move(ended_) : std::make_unique<Block>();
    own->rank = rank;
    own->start_time = own->barrier_time = tick();
    own->has_acquired = false;
    own->threads.resize(threads);
    for (Thread& thread : own->threads) thread.has_acquired = false;
  }
  block_ = own.get();
}

void HappensBefore::end_block() { ended_ = std::move(started_.extract(block_->rank).mapped()); }

void HappensBefore::release(unsigned warp, sim::WarpClocks& barrier) {
  join(barrier, block_->acquired.at(warp));
  barrier.at(warp) = tick();
}

void HappensBefore::acquire(unsigned warp, const sim::WarpClocks& barrier) {
  join(block_->acquired.at(warp), barrier);
}

void HappensBefore::sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp) {
  tick();
  if (is_whole_warp) {
    block_->warps_synced.at(warp) = now_;
    return;
  }
  Thread* const members = &block_->threads[std::size_t{warp} * sim::warp_size];
  sim::Lanes<std::uint64_t> known{};
  sim::for_lanes(lanes, [&](unsigned lane) {
    join(known, members[lane].lanes_synced);
    known.at(lane) = now_;
  });
  sim::for_lanes(lanes, [&](unsigned lane) { members[lane].lanes_synced = known; });
}

void HappensBefore::signal(unsigned thread, bool releases, bool follows_another) {
  Thread& own = block_->threads[thread];
  if (releases) {
    if (blocks_published_.size() <= block_->rank) blocks_published_.resize(block_->rank + 1);
    blocks_published_[block_->rank] = own.published = tick();
  }
  own.has_acquired |= follows_another;
  block_->has_acquired |= follows_another;
}

bool HappensBefore::is_handed_over(const Access& earlier, unsigned thread) const {
  const Thread& own = block_->threads[thread];
  const unsigned warp = thread / 32, other_warp = earlier.thread / 32;
  if (own.has_acquired && earlier.time < block_->threads[earlier.thread].published) return true;
  if (earlier.time < block_->acquired[warp][other_warp]) return true;
  return other_warp == warp &&
         earlier.time < std::max(block_->warps_synced[warp], own.lanes_synced[earlier.thread % 32]);
}

}  // namespace consistency::cuda::checks
