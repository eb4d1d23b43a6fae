#pragma once

#include <cstdint>

// Runs a grid of CUDA threads on one host thread. Blocks run one after another, and the threads of
// a block take turns, switching at barriers and shuffles. A seed decides both orders.
namespace consistency::cuda::sim {

struct Dim3 {
  unsigned x, y, z;

  // NOLINTNEXTLINE(google-explicit-constructor): as CUDA's dim3
  constexpr Dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}

  constexpr std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
};

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names
inline constinit thread_local Dim3 threadIdx, blockIdx, blockDim, gridDim;
// NOLINTEND(readability-identifier-naming)

/// What each thread runs.
struct ThreadBody {
  void (*run)(const void* closure);
  const void* closure;
};

/// Seeds the order of blocks and threads in this host thread's later launches.
void seed_schedule(std::uint64_t seed);

void run_grid(Dim3 grid, Dim3 block, ThreadBody body);

/// Whether this processor can fuse multiply-adds.
bool fuses_multiply_add();

// For a running thread:

int current_lane();

/// Returns once every thread of the block has arrived or exited.
void wait_for_block();

/// Returns once every lane in `mask` has arrived or exited, with the bits that `source` brought.
std::uint64_t exchange_in_warp(unsigned mask, std::uint64_t bits, int source);

}  // namespace consistency::cuda::sim
