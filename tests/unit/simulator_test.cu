#include "tests/support/catch.hpp"

#include <numeric>
#include <set>

#include "cuda/kernels/kernels.cuh"
#include "libconsistency/core/error.hpp"

namespace consistency::cuda::sim {
namespace {

__global__ void count_visits(int* visits) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  ++visits[block * blockDim.volume() + thread];
}

__global__ void reverse_in_block(int* values, bool with_barrier) {
  __shared__ int staged[100];
  int* const own = values + std::size_t{blockIdx.x} * blockDim.x;
  staged[threadIdx.x] = own[threadIdx.x];
  if (with_barrier) __syncthreads();
  own[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

__global__ void sum_thread_numbers(double* totals) {
  for (int round = 0; round < 2; ++round) {
    const auto total = block_sum<double>(threadIdx.x + round);
    if (threadIdx.x == 0) totals[round] = total;
  }
}

__global__ void rotate_lanes(int* received) {
  received[threadIdx.x] =
      __shfl_sync(all_lanes, static_cast<int>(threadIdx.x), static_cast<int>(threadIdx.x) + 1);
}

__global__ void add_reciprocals(float* total) {
  for (const Index i : grid_stride(2000)) atomicAdd(total, 1 / static_cast<float>(i + 1));
}

__global__ void multiply_add(const float* operands, float* results) {
  results[0] = operands[0] * operands[1] + operands[2];
  atomicAdd(results + 1, operands[3] * operands[4]);
}

__global__ void split_warp() {
  if (threadIdx.x < 16) {
    __shfl_sync(all_lanes, 0, 0);
  } else {
    __syncthreads();
  }
}

}  // namespace

TEST_CASE("the simulator runs each thread of a 3-D grid once") {
  std::vector<int> visits(std::size_t{24} * 70);
  launch<count_visits>({2, 3, 4}, {5, 7, 2}, visits.data());
  CHECK(visits == std::vector(visits.size(), 1));
}

TEST_CASE("a barrier orders shared memory, and a missing one shows") {
  const auto reversed = [](bool with_barrier) {
    std::vector<int> values(300);
    std::iota(values.begin(), values.end(), 0);
    launch<reverse_in_block>(3, 100, values.data(), with_barrier);
    return values;
  };
  std::vector<int> expected(300);
  for (int i = 0; i < 300; ++i) expected[i] = i / 100 * 100 + 99 - i % 100;
  CHECK(reversed(true) == expected);
  CHECK(reversed(false) != expected);
}

TEST_CASE("shuffles move values within a warp") {
  std::vector<int> received(64);
  launch<rotate_lanes>(1, 64, received.data());
  for (int thread = 0; thread < 64; ++thread)
    CHECK(received[thread] == thread / 32 * 32 + (thread + 1) % 32);

  for (const unsigned threads : {32, 96, 1024}) {
    std::array<double, 2> totals{};
    launch<sum_thread_numbers>(1, threads, totals.data());
    CHECK(totals == std::array{threads * (threads - 1) / 2.0, threads * (threads + 1) / 2.0});
  }
}

TEST_CASE("the order of atomics varies with the seed, and replays") {
  const auto total_for = [](std::uint64_t seed) {
    float total = 0;
    seed_schedule(seed);
    launch_threads<add_reciprocals>(2000, &total);
    return total;
  };
  std::set<float> totals;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    totals.insert(total_for(seed));
    CHECK(total_for(seed) == total_for(seed));
    CHECK(total_for(seed) == Approx(8.178368).epsilon(1e-5));
  }
  CHECK(totals.size() > 3);
}

TEST_CASE("multiply-adds are fused, but not into an atomic") {
  // The product is 1 + 2^-11 + 2^-24, and rounding it first loses the last term.
  constexpr float x = 1 + 0x1p-12F;
  const std::array<float, 5> operands{x, x, -1, x, x};
  std::array<float, 2> results{0, -1};
  launch<multiply_add>(1, 1, operands.data(), results.data());
  CHECK(results[0] == (fuses_multiply_add() ? 0x1p-11F + 0x1p-24F : 0x1p-11F));
  CHECK(results[1] == 0x1p-11F);
}

TEST_CASE("f32 atomics flush subnormal numbers, as a device's do") {
  const std::array<float, 5> operands{0x1p-70F, 0x1p-70F, 0, 0x1p-70F, 0x1p-70F};
  std::array<float, 2> results{};
  launch<multiply_add>(1, 1, operands.data(), results.data());
  CHECK(results == std::array{0x1p-140F, 0.0F});
}

TEST_CASE("a hang and a refused launch are faults, and the simulator goes on") {
  CHECK_THROWS_AS(launch<split_warp>(2, 32), KernelFault);
  CHECK_THROWS_AS(launch<split_warp>(0, 32), KernelFault);
  CHECK_THROWS_AS(launch<split_warp>(1, 1025), KernelFault);
  std::array<double, 2> totals{};
  launch<sum_thread_numbers>(1, 64, totals.data());
  CHECK(totals[0] == 2016);
}

}  // namespace consistency::cuda::sim
