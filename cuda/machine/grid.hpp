#pragma once

#include <array>
#include <bit>
#include <vector>

#include "cuda/machine/scheduler.hpp"
#include "libconsistency/core/error.hpp"

// What every launch has, whether its threads are fibers or interpreted warps.
namespace consistency::cuda::sim {

inline constexpr unsigned warp_size = 32;

/// A set of a warp's lanes, or of a block's warps.
using LaneMask = std::uint32_t;
inline constexpr LaneMask all_lanes = ~LaneMask{0};

template <class T>
using Lanes = std::array<T, warp_size>;

template <class Body>
void for_lanes(LaneMask lanes, const Body& body) {
  for (; lanes != 0; lanes &= lanes - 1) body(static_cast<unsigned>(std::countr_zero(lanes)));
}

/// For each warp of a block, the time up to which its accesses have been handed over.
using WarpClocks = Lanes<std::uint64_t>;

/// Receives the events that order the threads' memory accesses.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void start_launch() = 0;
  /// A block starts, or goes on after it gave way to others.
  virtual void enter_block(std::uint64_t rank) = 0;
  /// The running thread waits or exits.
  virtual void leave_thread() = 0;
  /// Every live thread of the block has met.
  virtual void pass_barrier() = 0;
  /// The two halves of a barrier that only some warps take part in.
  virtual void release(unsigned warp, WarpClocks& barrier) = 0;
  virtual void acquire(unsigned warp, const WarpClocks& barrier) = 0;
  virtual void sync_lanes(unsigned warp, LaneMask lanes, bool is_whole_warp) = 0;
  /// Lanes have met at an instruction that promises nothing about memory.
  virtual void pass_shuffle(unsigned warp) = 0;
  virtual void end_block() = 0;
};

/// Unlike std::shuffle, gives the same order with every standard library.
class Shuffler {
 public:
  void seed(std::uint64_t seed) { state_ = seed; }

  std::size_t below(std::size_t count) {
    return static_cast<std::size_t>(static_cast<__uint128_t>(splitmix64(state_)) * count >> 64);
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t left = items.size(); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }

  static std::uint64_t splitmix64(std::uint64_t& state) {
    std::uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

 private:
  std::uint64_t state_ = 0;
};

/// This host thread's, which `seed_schedule` seeds.
Shuffler& shuffler();

Dim3 coordinates(std::uint64_t rank, Dim3 extent);

/// Sets gridDim and blockDim, and gives the blocks' ranks in the order in which they are to start.
/// Throws KernelFault where a device would refuse the launch.
std::vector<std::uint64_t> start_grid(Dim3 grid, Dim3 block, Observer* observer);

/// A fault that is found where nothing knows which kernel is running.
class LaunchFault : public KernelFault {
 public:
  using KernelFault::KernelFault;
};

[[noreturn]] void throw_fault(const char* guard, const std::string& message);

}  // namespace consistency::cuda::sim
