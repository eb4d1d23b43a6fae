#pragma once

#include <cstdint>
#include <string>

// Runs a grid of CUDA threads on one host thread. Blocks run one after another, and the threads of
// a block take turns, switching at barriers and shuffles. A seed decides both orders.
#pragma GCC visibility push(default)
namespace consistency::cuda::sim {

struct Dim3 {
  unsigned x, y, z;

  // NOLINTNEXTLINE(google-explicit-constructor): as CUDA's dim3
  constexpr Dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}

  constexpr std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
};

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names
extern constinit thread_local Dim3 threadIdx, blockIdx, blockDim, gridDim;
// NOLINTEND(readability-identifier-naming)

/// What each thread runs.
struct ThreadBody {
  void (*run)(const void* closure);
  const void* closure;
};

/// A line of a kernel's source.
struct Site {
  const char* file;
  int line;
};

class Observer;

/// "softmax.cu:41"
std::string site_text(Site site);
/// The name of thread or block number `rank`: "7", or "(3, 1, 0)" where there are several axes.
std::string place_text(std::uint64_t rank, Dim3 extent);

/// Seeds the order of blocks and threads in this host thread's later launches.
void seed_schedule(std::uint64_t seed);

/// Throws KernelFault where a device would refuse the launch, or could hang.
void run_grid(Dim3 grid, Dim3 block, ThreadBody body, Observer* observer = nullptr);

/// Whether this processor can fuse multiply-adds.
bool fuses_multiply_add();

// The functions below are called from a running CUDA thread.

/// The thread's linear index in its block.
unsigned current_thread();
inline int current_lane() { return static_cast<int>(current_thread() % 32); }

/// Returns once every thread of the block has arrived or exited, with how many of them voted.
unsigned wait_for_block(Site site, bool vote = false);

/// Waits until every lane in `mask` has arrived or exited. Returns the `bits` of lane `source`.
std::uint64_t exchange_in_warp(unsigned mask, std::uint64_t bits, int source);

/// Waits as `exchange_in_warp` does. Returns the mask of the lanes that voted true.
unsigned vote_in_warp(unsigned mask, bool vote);

/// The lanes that reach this line together.
unsigned active_lanes(Site site);

}  // namespace consistency::cuda::sim
#pragma GCC visibility pop
