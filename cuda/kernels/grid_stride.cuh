#pragma once

#include <algorithm>
#include <limits>

#include "cuda/target.cuh"
#include "libconsistency/core/shape.hpp"

namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

inline constexpr int block_size = 256;
inline constexpr Index max_blocks = 4096;

template <class A>
inline constexpr A infinity = std::numeric_limits<A>::infinity();

__host__ __device__ constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

/// A grid-stride loop: `for (const Index i : grid_stride(count))`.
class StridedRange {
 public:
  __device__ StridedRange(Index first, Index count, Index stride)
      : next_(first), count_(count), stride_(stride) {}

  __device__ StridedRange begin() const { return *this; }
  __device__ Index end() const { return count_; }
  __device__ bool operator!=(Index end) const { return next_ < end; }
  __device__ Index operator*() const { return next_; }
  __device__ void operator++() { next_ += stride_; }

 private:
  Index next_, count_, stride_;
};

__device__ inline StridedRange grid_stride(Index count) {
  return {Index{blockIdx.x} * blockDim.x + threadIdx.x, count, Index{gridDim.x} * blockDim.x};
}

/// A loop in which each item is handled by a whole block.
__device__ inline StridedRange block_stride(Index count) { return {blockIdx.x, count, gridDim.x}; }

/// A loop that shares `count` items among the threads of one block.
__device__ inline StridedRange thread_stride(Index count) {
  return {threadIdx.x, count, blockDim.x};
}

/// Launches a kernel whose blocks share `count` items through `block_stride`.
template <auto Kernel, class... Arguments>
void launch_blocks(Index count, dim3 block, Arguments... arguments) {
  if (count == 0) return;
  launch<Kernel>(dim3(static_cast<unsigned>(std::min(count, max_blocks))), block, arguments...);
}

/// Launches a kernel whose threads share `count` items through `grid_stride`.
template <auto Kernel, class... Arguments>
void launch_threads(Index count, Arguments... arguments) {
  const auto threads = static_cast<unsigned>(std::min<Index>(block_size, ceil_div(count, 32) * 32));
  launch_blocks<Kernel>(ceil_div(count, block_size), dim3(threads), arguments...);
}

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
