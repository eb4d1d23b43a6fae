// What the toolkit's own libraries need of a device, each against the standard library or a loop.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cuda/barrier>
#include <numeric>
#include <random>
#include <vector>

#include "expect.cuh"

namespace groups = cooperative_groups;

__constant__ int scale;
__managed__ int total;

/// Each block sums its part, and after the grid has met, the last block sums those.
__global__ void sum_in_one_launch(const int* values, int* parts) {
  __shared__ __align__(16) int staged[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
  const groups::thread_block block = groups::this_thread_block();
  if (block.thread_rank() == 0) init(&arrived, block.size());
  block.sync();
  cuda::memcpy_async(block, staged, values + 64 * blockIdx.x, sizeof staged, arrived);
  arrived.arrive_and_wait();
  const auto warp = groups::tiled_partition<32>(block);
  const int sum = groups::reduce(warp, staged[63 - threadIdx.x], groups::plus<int>());
  if (warp.thread_rank() == 0) parts[2 * blockIdx.x + warp.meta_group_rank()] = sum;
  groups::this_grid().sync();
  if (blockIdx.x != gridDim.x - 1 || threadIdx.x != 0) return;
  for (int i = 0; i < 2 * gridDim.x; ++i) total += scale * parts[i];
  printf("%s %5.1f %lld%%\n", "summed", 2.25, 1LL << 40);
}

int main() {
  std::mt19937 random(0);
  std::vector<int> expected(30000), got(expected.size());
  for (int& value : expected) value = static_cast<int>(random() % 2000) - 1000;
  thrust::device_vector<int> values(expected.begin(), expected.end()), parts(16);

  const int three = 3;
  EXPECT(cudaMemcpyToSymbol(scale, &three, sizeof three) == cudaSuccess);
  const int *in = values.data().get(), *out = parts.data().get();
  void* arguments[] = {&in, &out};
  EXPECT(cudaLaunchCooperativeKernel(sum_in_one_launch, 8, 64, arguments) == cudaSuccess);
  cudaDeviceSynchronize();
  EXPECT(total == 3 * std::accumulate(expected.begin(), expected.begin() + 512, 0));

  thrust::sort(values.begin(), values.end());
  thrust::inclusive_scan(values.begin(), values.end(), values.begin());
  thrust::copy(values.begin(), values.end(), got.begin());
  std::sort(expected.begin(), expected.end());
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  EXPECT(got == expected);

  // By columns: 2 [1 3; 2 4]ᵀ [5; 6] - [1; 1]
  const thrust::device_vector<float> a{1, 2, 3, 4}, b{5, 6};
  thrust::device_vector<float> c{1, 1};
  const float alpha = 2, beta = -1;
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  EXPECT(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 2, &alpha, a.data().get(), 2,
                     b.data().get(), 2, &beta, c.data().get(), 2) == CUBLAS_STATUS_SUCCESS);
  EXPECT(c[0] == 33 && c[1] == 77);
  std::puts("all agree");
}
