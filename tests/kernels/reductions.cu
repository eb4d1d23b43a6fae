// Sums, maxima and scans, in the styles of real projects.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_runtime.h>

#include <cub/cub.cuh>

namespace cg = cooperative_groups;

__device__ __forceinline__ float warp_sum(float value) {
  for (int flipped = 16; flipped > 0; flipped >>= 1)
    value += __shfl_xor_sync(0xffffffff, value, flipped);
  return value;
}

__global__ void tree_kernel(const float* x, float* y, int n) {
  extern __shared__ float partial[];
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += x[blockIdx.x * n + i];
  partial[threadIdx.x] = sum;
  __syncthreads();
  for (unsigned stride = blockDim.x / 2; stride > 0; stride >>= 1) {
    if (threadIdx.x < stride) {
      partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    __syncthreads();  // Each level.
  }
  if (threadIdx.x == 0) y[blockIdx.x] = partial[0];
}

void tree_sum(const float* x, float* y, int rows, int n) {
  if (rows == 0) return;
  tree_kernel<<<rows, 128, 128 * sizeof(float)>>>(x, y, n);
}

__global__ void two_level_kernel(const float* x, float* y, int n) {
  static __shared__ float of_warp[32];
  const int lane = threadIdx.x % warpSize;
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += x[blockIdx.x * n + i];
  sum = warp_sum(sum);
  if (lane == 0) of_warp[threadIdx.x / warpSize] = sum;
  __syncthreads();
  sum = warp_sum(lane < blockDim.x / warpSize ? of_warp[lane] : 0);
  if (threadIdx.x == 0) y[blockIdx.x] = sum / n;
}

void two_level_mean(const float* x, float* y, int rows, int n) {
  if (rows == 0) return;
  two_level_kernel<<<rows, 96>>>(x, y, n);
}

// fmaxf would drop a NaN.
__device__ float larger(float a, float b) { return a > b || a != a ? a : b; }

__global__ void last_warp_kernel(const float* x, float* y, int n) {
  __shared__ float best[32];
  float top = -INFINITY;
  for (int i = threadIdx.x; i < n; i += 32) top = larger(top, x[blockIdx.x * n + i]);
  for (int distance = 16; distance > 0; distance /= 2) {
    best[threadIdx.x] = top;
    __syncwarp();  // Written.
    top = larger(top, best[threadIdx.x ^ distance]);
    __syncwarp();
  }
  if (threadIdx.x == 0) y[blockIdx.x] = top;
}

void warp_max(const float* x, float* y, int rows, int n) {
  if (rows == 0) return;
  last_warp_kernel<<<rows, 32>>>(x, y, n);
}

// The block that finishes last adds up what the others left.
__global__ void single_pass_kernel(const float* x, float* y, volatile float* partial,
                                   unsigned* finished, int n) {
  float sum = 0;
  for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += gridDim.x * 32) sum += x[i];
  sum = warp_sum(sum);
  if (threadIdx.x != 0) return;
  partial[blockIdx.x] = sum;
  __threadfence();
  if (atomicInc(finished, gridDim.x) != gridDim.x - 1) return;
  float total = 0;
  for (int block = 0; block < gridDim.x; ++block) total += partial[block];
  *y = total;
}

void single_pass_sum(const float* x, float* y, unsigned* finished, int n) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  float* partial = nullptr;
  cudaMalloc(&partial, properties.multiProcessorCount * sizeof(float));
  single_pass_kernel<<<properties.multiProcessorCount, 32>>>(x, y, partial, finished, n);
  cudaFree(partial);
}

__global__ void tiles_kernel(const float* x, float* y, int rows, int n) {
  const cg::thread_block_tile<8> group = cg::tiled_partition<8>(cg::this_thread_block());
  const int row = blockIdx.x * group.meta_group_size() + group.meta_group_rank();
  if (row >= rows) return;
  float sum = 0;
  for (int i = group.thread_rank(); i < n; i += group.size()) sum += x[row * n + i];
  const float mean = cg::reduce(group, sum, cg::plus<float>()) / n;
  float squares = 0;
  for (int i = group.thread_rank(); i < n; i += group.size())
    squares += (x[row * n + i] - mean) * (x[row * n + i] - mean);
  squares = cg::reduce(group, squares, cg::plus<float>());
  if (group.thread_rank() == 0) y[row] = n > 0 ? squares / (n - 1) : NAN;
}

void tile_variance(const float* x, float* y, int rows, int n) {
  if (rows == 0) return;
  tiles_kernel<<<(rows + 7) / 8, 64>>>(x, y, rows, n);
}

template <int Threads>
__global__ void cub_kernel(const float* x, float* y, int n) {
  using BlockReduce = cub::BlockReduce<float, Threads>;
  __shared__ typename BlockReduce::TempStorage storage;
  __shared__ float top;
  const float own = threadIdx.x < n ? x[blockIdx.x * n + threadIdx.x] : -INFINITY;
  const float largest =
      BlockReduce(storage).Reduce(own, [](float a, float b) { return fmaxf(a, b); });
  if (threadIdx.x == 0) top = isinf(largest) ? 0 : largest;
  __syncthreads();  // For top, and for the storage.
  const float total = BlockReduce(storage).Sum(expf(own - top));
  if (threadIdx.x == 0) y[blockIdx.x] = top + logf(total);
}

void cub_logsumexp(const float* x, float* y, int rows, int n) {
  if (rows == 0) return;
  cub_kernel<128><<<rows, 128>>>(x, y, n);
}

__global__ void cub_warp_kernel(const float* x, float* y, int n) {
  __shared__ cub::WarpReduce<float>::TempStorage storage;
  const float total =
      cub::WarpReduce<float>(storage).Sum(threadIdx.x < n ? x[blockIdx.x * n + threadIdx.x] : 1, n);
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}

void cub_warp_sum(const float* x, float* y, int rows, int n) {
  if (rows == 0) return;
  cub_warp_kernel<<<rows, 32>>>(x, y, n);
}

__global__ void scan_kernel(const float* x, float* y, int n) {
  float carried = 0;
  for (int start = 0; start < n; start += 32) {
    const int i = start + threadIdx.x;
    const unsigned mask = __ballot_sync(0xffffffff, i < n);
    if (i >= n) break;
    float sum = x[blockIdx.x * n + i];
    for (int distance = 1; distance < 32; distance *= 2) {
      const float earlier = __shfl_up_sync(mask, sum, distance);
      if (threadIdx.x >= distance) sum += earlier;
    }
    y[blockIdx.x * n + i] = carried + sum;
    carried += __shfl_sync(mask, sum, __popc(mask) - 1);
  }
}

void warp_scan(const float* x, float* y, int rows, int n) {
  if (rows == 0) return;
  scan_kernel<<<rows, 32>>>(x, y, n);
}
