#include "cuda/machine/grid.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <numeric>

#include "libconsistency/core/error.hpp"

namespace consistency::cuda::sim {

// NOLINTNEXTLINE(readability-identifier-naming): CUDA's own names
constinit thread_local Dim3 threadIdx, blockIdx, blockDim, gridDim;

Shuffler& shuffler() {
  constinit thread_local Shuffler own;
  return own;
}

void seed_schedule(std::uint64_t seed) { shuffler().seed(seed); }

Dim3 coordinates(std::uint64_t rank, Dim3 extent) {
  if (rank < extent.x) return {static_cast<unsigned>(rank), 0, 0};
  return {static_cast<unsigned>(rank % extent.x), static_cast<unsigned>(rank / extent.x % extent.y),
          static_cast<unsigned>(rank / extent.x / extent.y)};
}

std::vector<std::uint64_t> start_grid(Dim3 grid, Dim3 block, Observer* observer) {
  if (grid.volume() == 0 || grid.x > 0x7fffffff || grid.y > 0xffff || grid.z > 0xffff ||
      block.volume() == 0 || block.x > 1024 || block.y > 1024 || block.z > 64 ||
      block.volume() > 1024) {
    throw_fault(
        "invalid_launch",
        fmt::format("a device would refuse a grid of ({}, {}, {}) blocks of ({}, {}, {}) threads",
                    grid.x, grid.y, grid.z, block.x, block.y, block.z));
  }
  if (observer != nullptr) observer->start_launch();
  gridDim = grid;
  blockDim = block;
  std::vector<std::uint64_t> ranks(grid.volume());
  std::iota(ranks.begin(), ranks.end(), 0);
  shuffler().shuffle(ranks);
  return ranks;
}

void throw_fault(const char* guard, const std::string& message) {
  LaunchFault fault(message);
  fault.guard = guard;
  throw LaunchFault(fault);
}

std::string site_text(Site site) {
  if (site.line == 0) return "an unknown line";
  return fmt::format("{}:{}", std::filesystem::path(site.file).filename().string(), site.line);
}

std::string place_text(std::uint64_t rank, Dim3 extent) {
  const Dim3 place = coordinates(rank, extent);
  if (extent.y == 1 && extent.z == 1) return std::to_string(rank);
  return fmt::format("({}, {}, {})", place.x, place.y, place.z);
}

}  // namespace consistency::cuda::sim
