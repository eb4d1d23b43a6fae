#include "cuda/sim/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <numeric>
#include <vector>

#include "cuda/sim/fiber.hpp"
#include "libconsistency/core/error.hpp"

namespace consistency::cuda::sim {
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

void check_limits(Dim3 grid, Dim3 block) {
  if (grid.volume() == 0 || grid.x > 0x7fffffff || grid.y > 0xffff || grid.z > 0xffff ||
      block.volume() == 0 || block.volume() > 1024 || block.z > 64) {
    throw KernelFault(
        fmt::format("a device would refuse a grid of ({}, {}, {}) blocks of ({}, {}, {}) threads",
                    grid.x, grid.y, grid.z, block.x, block.y, block.z));
  }
}

/// A fiber runs threads back to back until one must wait; another fiber then takes over the rest.
/// So a kernel without barriers is a plain loop on a single fiber.
class Scheduler {
 public:
  void seed(std::uint64_t seed) { shuffler_.seed(seed); }

  void run_grid(Dim3 grid, Dim3 block, ThreadBody body) {
    check_limits(grid, block);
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
      run_block();
    }
  }

  int current_lane() const { return static_cast<int>(current_->rank % warp_size); }

  void wait_for_block() {
    at_barrier_.push_back(current_);
    wait();
  }

  std::uint64_t exchange_in_warp(unsigned mask, std::uint64_t bits, int source) {
    Thread& self = *current_;
    self.mask = mask;
    self.source = source;
    self.sent = bits;
    warps_[self.rank / warp_size].waiting |= 1U << self.rank % warp_size;
    wait();
    return self.received;
  }

 private:
  struct Thread {
    unsigned rank = 0;
    Dim3 index = {};
    Fiber* fiber = nullptr;
    unsigned mask = 0;
    int source = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
  };

  /// Sets of lanes.
  struct Warp {
    unsigned live = 0;
    unsigned waiting = 0;
  };

  /// Unwinds a thread that can never go on.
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
    self.fiber->suspend();
    enter(self);
    if (abandoning_) throw Abandoned{};
  }

  bool release_warps() {
    for (std::size_t w = 0; w < warps_.size(); ++w) {
      Warp& warp = warps_[w];
      Thread* const lanes = &threads_[w * warp_size];
      const unsigned arrived = warp.waiting;
      for (unsigned left = arrived; left != 0; left &= left - 1) {
        const int lane = std::countr_zero(left);
        Thread& thread = lanes[lane];
        if ((thread.mask & warp.live & ~arrived) != 0) continue;
        const bool source_takes_part = ((thread.mask & arrived) >> thread.source & 1) != 0;
        // A device gives an undefined value there. All ones is NaN in every float type.
        thread.received = source_takes_part ? lanes[thread.source].sent : ~std::uint64_t{0};
        warp.waiting &= ~(1U << lane);
        ready_.push_back(&thread);
      }
    }
    return !ready_.empty();
  }

  bool release_barrier() {
    if (std::ranges::any_of(warps_, &Warp::waiting)) return false;
    ready_.swap(at_barrier_);
    return !ready_.empty();
  }

  [[noreturn]] void abandon_block() {
    abandoning_ = true;
    for (Thread& thread : threads_) {
      if ((warps_[thread.rank / warp_size].live >> thread.rank % warp_size & 1) != 0) {
        thread.fiber->resume();
      }
    }
    abandoning_ = false;
    at_barrier_.clear();
    throw KernelFault(fmt::format(
        "block ({}, {}, {}) hangs: some lanes wait at a shuffle for others that wait elsewhere",
        blockIdx.x, blockIdx.y, blockIdx.z));
  }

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
void run_grid(Dim3 grid, Dim3 block, ThreadBody body) { scheduler.run_grid(grid, block, body); }
int current_lane() { return scheduler.current_lane(); }
void wait_for_block() { scheduler.wait_for_block(); }

std::uint64_t exchange_in_warp(unsigned mask, std::uint64_t bits, int source) {
  return scheduler.exchange_in_warp(mask, bits, source);
}

bool fuses_multiply_add() {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

}  // namespace consistency::cuda::sim
