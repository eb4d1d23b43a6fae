#pragma once

#include "cuda/kernels/grid_stride.cuh"

namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffff;

/// Lane 0 gets the sum over the warp.
template <class A>
__device__ A warp_sum(A value) {
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    value += __shfl_down_sync(all_lanes, value, distance);
  }
  return value;
}

/// Thread 0 gets the sum over a one-dimensional block of whole warps.
template <class A>
__device__ A block_sum(A value) {
  __shared__ A warp_sums[warp_size];
  value = warp_sum(value);
  if (blockDim.x == warp_size) return value;

  const unsigned lane = threadIdx.x % warp_size;
  const unsigned warp = threadIdx.x / warp_size;
  __syncthreads();  // The first warp may still be reading an earlier call's sums.
  if (lane == 0) warp_sums[warp] = value;
  __syncthreads();
  if (warp == 0) value = warp_sum(lane < blockDim.x / warp_size ? warp_sums[lane] : A{0});
  return value;
}

/// Whole warps for a sum of `terms`, each thread taking a few.
inline dim3 reduction_block(Index terms) {
  const Index warps =
      std::clamp<Index>(ceil_div(terms, 4 * Index{warp_size}), 1, block_size / warp_size);
  return {static_cast<unsigned>(warps * warp_size)};
}

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
