#include "cuda/machine/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <filesystem>
#include <numeric>
#include <vector>

#include "cuda/machine/fiber.hpp"
#include "libconsistency/core/error.hpp"

namespace consistency::cuda::sim {

// NOLINTNEXTLINE(readability-identifier-naming): CUDA's own names
constinit thread_local Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned warp_size = 32;

/// Unlike std::shuffle, gives the same order with every standard library.
class Shuffler {
 public:
  void seed(std::uint64_t seed) { state_ = seed; }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[static_cast<__uint128_t>(splitmix64()) * left >> 64]);
    }
  }

 private:
  std::uint64_t splitmix64() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  std::uint64_t state_ = 0;
};

Dim3 coordinates(std::uint64_t rank, Dim3 extent) {
  if (rank < extent.x) return {static_cast<unsigned>(rank), 0, 0};
  return {static_cast<unsigned>(rank % extent.x), static_cast<unsigned>(rank / extent.x % extent.y),
          static_cast<unsigned>(rank / extent.x / extent.y)};
}

[[noreturn]] void fail(const char* guard, const std::string& message) {
  KernelFault fault(message);
  fault.guard = guard;
  throw KernelFault(fault);
}

bool same_line(Site one, Site other) {
  return one.line == other.line &&
         (one.file == other.file || std::strcmp(one.file, other.file) == 0);
}

/// What a shuffle reads from a lane that takes no part, which on a device is undefined. In every
/// float type the three patterns are NaN and a huge number of each sign. NaN spoils a sum, and the
/// others spoil fmax and fmin, which ignore NaN.
std::uint64_t junk_from(unsigned lane) {
  constexpr std::uint64_t bytes[] = {0xff, 0x7b, 0xfb};
  return bytes[(lane + blockIdx.x) % 3] * 0x0101010101010101;
}

void check_limits(Dim3 grid, Dim3 block) {
  if (grid.volume() == 0 || grid.x > 0x7fffffff || grid.y > 0xffff || grid.z > 0xffff ||
      block.volume() == 0 || block.volume() > 1024 || block.z > 64) {
    fail("invalid_launch",
         fmt::format("a device would refuse a grid of ({}, {}, {}) blocks of ({}, {}, {}) threads",
                     grid.x, grid.y, grid.z, block.x, block.y, block.z));
  }
}

/// Runs the CUDA threads of one launch at a time, on fibers. Each host thread has its own. A fiber
/// runs threads back to back until one must wait, and another fiber then takes over the rest. So a
/// kernel without barriers is a plain loop on a single fiber.
class Scheduler {
 public:
  void seed(std::uint64_t seed) { shuffler_.seed(seed); }

  void run_grid(Dim3 grid, Dim3 block, ThreadBody body, Observer* observer) {
    check_limits(grid, block);
    observer_ = observer;
    if (observer_ != nullptr) observer_->start_launch();
    gridDim = grid;
    blockDim = block;
    body_ = body;
    threads_.resize(block.volume());
    for (unsigned rank = 0; rank < threads_.size(); ++rank) {
      threads_[rank] = {rank, coordinates(rank, block)};
    }
    std::vector<std::uint64_t> blocks(grid.volume());
    std::iota(blocks.begin(), blocks.end(), 0);
    shuffler_.shuffle(blocks);
    for (const std::uint64_t rank : blocks) {
      blockIdx = coordinates(rank, grid);
      if (observer_ != nullptr) observer_->start_block(rank);
      run_block();
      if (observer_ != nullptr) observer_->end_block();
    }
  }

  unsigned current_thread() const { return current_->rank; }

  unsigned wait_for_block(Site site, bool vote) {
    Thread& self = *current_;
    self.site = site;
    self.sent = vote ? 1 : 0;
    at_barrier_.push_back(&self);
    wait();
    return block_votes_;
  }

  /// What a lane gets from `meet_in_warp`. With a mask of 0, it meets whichever lanes are at the
  /// same line.
  struct Met {
    std::uint64_t bits;
    unsigned voters;
  };

  Met meet_in_warp(unsigned mask, std::uint64_t bits, int source, Site site = {"", 0}) {
    Thread& self = *current_;
    self.mask = mask;
    self.source = source;
    self.sent = bits;
    self.site = site;
    warps_[self.rank / warp_size].waiting |= 1U << self.rank % warp_size;
    wait();
    return self.met;
  }

 private:
  struct Thread {
    unsigned rank = 0;
    Dim3 index = {};
    Fiber* fiber = nullptr;
    unsigned mask = 0;
    int source = 0;
    std::uint64_t sent = 0;
    Site site = {};
    Met met = {};
  };

  /// Sets of lanes.
  struct Warp {
    unsigned live = 0;
    unsigned waiting = 0;
  };

  /// Thrown inside a deadlocked thread, to unwind its stack.
  struct Abandoned {};

  void run_block() {
    warps_.assign((threads_.size() + warp_size - 1) / warp_size, {});
    for (Thread& thread : threads_) {
      unstarted_.push_back(&thread);
      warps_[thread.rank / warp_size].live |= 1U << thread.rank % warp_size;
    }
    shuffler_.shuffle(unstarted_);
    while (!unstarted_.empty()) idle_fiber().resume();

    // Every live thread is now waiting. Warps go first, so some run ahead, as on a device.
    while (release_warps() || release_barrier()) {
      shuffler_.shuffle(ready_);
      for (Thread* thread : ready_) thread->fiber->resume();
      ready_.clear();
    }
    if (std::ranges::any_of(warps_, &Warp::live)) abandon_block();
  }

  Fiber& idle_fiber() {
    if (idle_.empty()) return fibers_.emplace_back([this](Fiber& self) { run_threads(self); });
    Fiber& fiber = *idle_.back();
    idle_.pop_back();
    return fiber;
  }

  void run_threads(Fiber& fiber) {
    while (!unstarted_.empty()) {
      Thread& thread = *unstarted_.back();
      unstarted_.pop_back();
      thread.fiber = &fiber;
      enter(thread);
      try {
        body_.run(body_.closure);
      } catch (const Abandoned&) {
        // Its block's fault is reported by abandon_block.
      }
      if (observer_ != nullptr) observer_->leave_thread();
      warps_[thread.rank / warp_size].live &= ~(1U << thread.rank % warp_size);
    }
    idle_.push_back(&fiber);
  }

  void enter(Thread& thread) {
    current_ = &thread;
    threadIdx = thread.index;
  }

  void wait() {
    Thread& self = *current_;
    if (observer_ != nullptr) observer_->leave_thread();
    self.fiber->suspend();
    enter(self);
    if (abandoning_) throw Abandoned{};
  }

  bool release_warps() {
    for (unsigned w = 0; w < warps_.size(); ++w) {
      const Thread* const lanes = &threads_[std::size_t{w} * warp_size];
      for (unsigned left = warps_[w].waiting; left != 0;) {
        const Thread& first = lanes[std::countr_zero(left)];
        unsigned party = 0;
        for (unsigned rest = left; rest != 0; rest &= rest - 1) {
          const Thread& other = lanes[std::countr_zero(rest)];
          if (other.mask == first.mask && other.site.line == first.site.line) party |= rest & -rest;
        }
        left &= ~party;
        if ((first.mask & warps_[w].live & ~party) == 0) release_party(w, party);
      }
    }
    return !ready_.empty();
  }

  void release_party(unsigned w, unsigned party) {
    Thread* const lanes = &threads_[std::size_t{w} * warp_size];
    unsigned voters = 0;
    for (unsigned rest = party; rest != 0; rest &= rest - 1) {
      if (lanes[std::countr_zero(rest)].sent != 0) voters |= rest & -rest;
    }
    for (unsigned rest = party; rest != 0; rest &= rest - 1) {
      Thread& thread = lanes[std::countr_zero(rest)];
      const bool source_takes_part = ((party & thread.mask) >> thread.source & 1) != 0;
      thread.met = {source_takes_part ? lanes[thread.source].sent : junk_from(thread.source),
                    voters};
      ready_.push_back(&thread);
    }
    warps_[w].waiting &= ~party;
    if (observer_ != nullptr && ready_.back()->mask != 0)
      observer_->sync_lanes(w, party, party == warps_[w].live);
  }

  const Thread* straggler() const {
    const auto found = std::ranges::find_if(at_barrier_, [&](const Thread* thread) {
      return !same_line(thread->site, at_barrier_.front()->site);
    });
    return found == at_barrier_.end() ? nullptr : *found;
  }

  bool release_barrier() {
    if (at_barrier_.empty() || std::ranges::any_of(warps_, &Warp::waiting) ||
        straggler() != nullptr)
      return false;
    block_votes_ = std::ranges::count(at_barrier_, 1, &Thread::sent);
    if (observer_ != nullptr) observer_->pass_barrier();
    ready_.swap(at_barrier_);
    return true;
  }

  std::string deadlock_text() const {
    const auto waiting_at = [](const Thread& thread) {
      return fmt::format("thread {} waits at the barrier at {}", place_text(thread.rank, blockDim),
                         site_text(thread.site));
    };
    const auto stuck = std::ranges::find_if(warps_, &Warp::waiting);
    if (stuck == warps_.end())
      return waiting_at(*at_barrier_.front()) + ", while " + waiting_at(*straggler());
    const Thread* const lanes = &threads_[(stuck - warps_.begin()) * warp_size];
    const Thread& thread = lanes[std::countr_zero(stuck->waiting)];
    const unsigned elsewhere = thread.mask & stuck->live & ~stuck->waiting;
    return fmt::format(
        "thread {} waits at a shuffle, a vote or a __syncwarp for the lanes {:#x}, while {}",
        place_text(thread.rank, blockDim), thread.mask,
        elsewhere != 0 ? waiting_at(lanes[std::countr_zero(elsewhere)])
                       : "some of them wait with another mask");
  }

  [[noreturn]] void abandon_block() {
    const std::string problem = deadlock_text();
    abandoning_ = true;
    for (Thread& thread : threads_) {
      if ((warps_[thread.rank / warp_size].live >> thread.rank % warp_size & 1) != 0) {
        thread.fiber->resume();
      }
    }
    abandoning_ = false;
    at_barrier_.clear();
    const std::uint64_t block =
        blockIdx.x +
        std::uint64_t{gridDim.x} * (blockIdx.y + std::uint64_t{gridDim.y} * blockIdx.z);
    fail("divergent_barrier",
         fmt::format("block {} hangs: {}", place_text(block, gridDim), problem));
  }

  Observer* observer_ = nullptr;
  unsigned block_votes_ = 0;
  Shuffler shuffler_;
  ThreadBody body_{};
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  std::vector<Thread*> unstarted_, at_barrier_, ready_;
  Thread* current_ = nullptr;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  bool abandoning_ = false;
};

thread_local Scheduler scheduler;

}  // namespace

void seed_schedule(std::uint64_t seed) { scheduler.seed(seed); }

void run_grid(Dim3 grid, Dim3 block, ThreadBody body, Observer* observer) {
  scheduler.run_grid(grid, block, body, observer);
}

unsigned current_thread() { return scheduler.current_thread(); }
unsigned wait_for_block(Site site, bool vote) { return scheduler.wait_for_block(site, vote); }

std::uint64_t exchange_in_warp(unsigned mask, std::uint64_t bits, int source) {
  return scheduler.meet_in_warp(mask, bits, source).bits;
}

unsigned vote_in_warp(unsigned mask, bool vote) {
  return scheduler.meet_in_warp(mask, vote ? 1 : 0, 0).voters;
}
unsigned active_lanes(Site site) { return scheduler.meet_in_warp(0, 1, 0, site).voters; }

std::string site_text(Site site) {
  return fmt::format("{}:{}", std::filesystem::path(site.file).filename().string(), site.line);
}

std::string place_text(std::uint64_t rank, Dim3 extent) {
  const Dim3 place = coordinates(rank, extent);
  if (extent.y == 1 && extent.z == 1) return std::to_string(rank);
  return fmt::format("({}, {}, {})", place.x, place.y, place.z);
}

bool fuses_multiply_add() {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

}  // namespace consistency::cuda::sim
