#pragma once

#include <cstring>
#include <type_traits>

#include "cuda/kernels/grid_stride.cuh"

namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffff;

/// `__shfl_down_sync` for any plain struct.
template <class T>
__device__ T shuffle_down(T value, int distance) {
  using Word = std::conditional_t<sizeof(T) % sizeof(double) == 0, unsigned long long, unsigned>;
  constexpr std::size_t word_bytes = sizeof(Word);
  Word words[sizeof(T) / word_bytes];
  memcpy(words, &value, sizeof value);
  for (Word& word : words) word = __shfl_down_sync(all_lanes, word, distance);
  memcpy(&value, words, sizeof value);
  return value;
}

/// Lane 0 gets the sum over the warp, as a tree. T is a number, or a statistic with `+`.
template <class T>
__device__ T warp_sum(T value) {
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    value = value + shuffle_down(value, distance);
  return value;
}

/// Thread 0 gets the sum over a one-dimensional block of whole warps. `T{}` must be the empty sum.
template <class T>
__device__ T block_sum(T value) {
  __shared__ T warp_sums[warp_size];
  value = warp_sum(value);
  if (blockDim.x == warp_size) return value;

  const unsigned lane = threadIdx.x % warp_size;
  const unsigned warp = threadIdx.x / warp_size;
  __syncthreads();  // The first warp may still be reading an earlier call's sums.
  if (lane == 0) warp_sums[warp] = value;
  __syncthreads();
  if (warp == 0) value = warp_sum(lane < blockDim.x / warp_size ? warp_sums[lane] : T{});
  return value;
}

/// As `block_sum`, but every thread gets the sum.
template <class T>
__device__ T shared_sum(T value) {
  __shared__ T total;
  value = block_sum(value);
  __syncthreads();  // Some may still be reading an earlier call's total.
  if (threadIdx.x == 0) total = value;
  __syncthreads();
  return total;
}

/// The block size for a sum of `terms`: whole warps, with a few terms for each thread.
inline dim3 reduction_block(Index terms) {
  const Index warps =
      std::clamp<Index>(ceil_div(terms, 4 * Index{warp_size}), 1, block_size / warp_size);
  return {static_cast<unsigned>(warps * warp_size)};
}

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
