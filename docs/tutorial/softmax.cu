#include <cuda_runtime.h>

constexpr int threads = 128;

__shared__ float partial[threads];

// Joins every thread's value, through shared memory.
template <class Join>
__device__ float over_block(float value, Join join) {
  partial[threadIdx.x] = value;
  __syncthreads();
  for (int stride = threads / 2; stride > 0; stride /= 2) {
    if (threadIdx.x < stride)
      partial[threadIdx.x] = join(partial[threadIdx.x], partial[threadIdx.x + stride]);
    __syncthreads();
  }
  const float total = partial[0];
  return total;
}

__global__ void softmax_kernel(float* y, const float* x, int n) {
  x += blockIdx.x * n;
  y += blockIdx.x * n;
  float top = 0;
  for (int i = threadIdx.x; i < n; i += threads) top = fmaxf(top, x[i]);
  top = over_block(top, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += threads) sum += expf(x[i] - top);
  sum = over_block(sum, [](float a, float b) { return a + b; });
  for (int i = threadIdx.x; i < n; i += threads) y[i] = expf(x[i] - top) / sum;
}

void softmax(float* y, const float* x, int rows, int n) {
  softmax_kernel<<<rows, threads>>>(y, x, n);
}
