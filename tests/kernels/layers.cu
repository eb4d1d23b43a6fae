// Softmax and normalisation, in the styles of real projects.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cub/cub.cuh>

__device__ float warp_sum(float value) {
  for (int flipped = 16; flipped > 0; flipped >>= 1) value += __shfl_xor_sync(~0U, value, flipped);
  return value;
}

__global__ void online_softmax_kernel(float* y, const float* x, int n) {
  x += blockIdx.x * n;
  float top = -1e30F;
  float total = 0;
  for (int i = threadIdx.x; i < n; i += warpSize) {
    const float raised = fmaxf(top, x[i]);
    total = total * __expf(top - raised) + __expf(x[i] - raised);
    top = raised;
  }
  float largest = top;
  for (int flipped = 16; flipped > 0; flipped >>= 1)
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, flipped));
  total = warp_sum(total * expf(top - largest));
  for (int i = threadIdx.x; i < n; i += warpSize)
    y[blockIdx.x * n + i] = __fdividef(expf(x[i] - largest), total);
}

void online_softmax(float* y, const float* x, int rows, int n) {
  if (rows == 0) return;
  online_softmax_kernel<<<rows, 32>>>(y, x, n);
}

// It works in the memory of the incoming gradient.
__global__ void softmax_backward_kernel(float* gradient, const float* y, int n) {
  const int first = blockIdx.x * n;
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += warpSize) sum += gradient[first + i] * y[first + i];
  sum = warp_sum(sum);
  for (int i = threadIdx.x; i < n; i += warpSize)
    gradient[first + i] = y[first + i] * (gradient[first + i] - sum);
}

void softmax_backward(float* gradient, const float* y, int rows, int n) {
  if (rows == 0) return;
  softmax_backward_kernel<<<rows, 32>>>(gradient, y, n);
}

__global__ void layer_norm_kernel(float* y, float* mean, float* rstd, const float* x,
                                  const float* weight, const float* bias, int n, float eps) {
  const float4* const row = reinterpret_cast<const float4*>(x + blockIdx.x * n);
  float sum = 0;
  for (int i = threadIdx.x; i < n / 4; i += 32) sum += row[i].x + row[i].y + row[i].z + row[i].w;
  const float centre = warp_sum(sum) / n;
  float squares = 0;
  for (int i = threadIdx.x; i < n / 4; i += 32) {
    const float4 v = row[i];
    for (const float one : {v.x, v.y, v.z, v.w}) squares += (one - centre) * (one - centre);
  }
  const float scale = rsqrtf(warp_sum(squares) / n + eps);
  for (int i = threadIdx.x; i < n; i += 32)
    y[blockIdx.x * n + i] = (x[blockIdx.x * n + i] - centre) * scale * weight[i] + bias[i];
  // Every thread writes the same two values, which is harmless.
  mean[blockIdx.x] = centre;
  rstd[blockIdx.x] = scale;
}

template <class T>
void layer_norm(T* y, float* mean, float* rstd, const T* x, const T* weight, const T* bias,
                int rows, int n, float eps) {
  if (rows == 0) return;
  layer_norm_kernel<<<rows, 32>>>(y, mean, rstd, x, weight, bias, n, eps);
}

__global__ void layer_norm_backward_kernel(float* dx, float* dweight, float* dbias, const float* dy,
                                           const float* x, const float* weight, const float* mean,
                                           const float* rstd, int n) {
  const int first = blockIdx.x * n;
  const auto normal = [&](int i) { return (x[first + i] - mean[blockIdx.x]) * rstd[blockIdx.x]; };
  float along_mean = 0;
  float along_spread = 0;
  for (int i = threadIdx.x; i < n; i += 32) {
    along_mean += dy[first + i] * weight[i];
    along_spread += dy[first + i] * weight[i] * normal(i);
  }
  along_mean = warp_sum(along_mean) / n;
  along_spread = warp_sum(along_spread) / n;
  for (int i = threadIdx.x; i < n; i += 32) {
    dx[first + i] =
        (dy[first + i] * weight[i] - along_mean - normal(i) * along_spread) * rstd[blockIdx.x];
    atomicAdd(dweight + i, dy[first + i] * normal(i));
    atomicAdd(dbias + i, dy[first + i]);
  }
}

void layer_norm_backward(float* dx, float* dweight, float* dbias, const float* dy, const float* x,
                         const float* weight, const float* mean, const float* rstd, int rows,
                         int n) {
  if (rows == 0) return;
  layer_norm_backward_kernel<<<rows, 32>>>(dx, dweight, dbias, dy, x, weight, mean, rstd, n);
}

// The sum replaces the residual, and its norm replaces the input. Both are rounded before the
// weight.
template <class Scalar>
__global__ void add_rms_norm_kernel(Scalar* __restrict__ input, Scalar* __restrict__ residual,
                                    const Scalar* __restrict__ weight, float eps, int n) {
  __shared__ float scale;
  float squares = 0;
  for (int i = blockIdx.x * n + threadIdx.x; i < (blockIdx.x + 1) * n; i += blockDim.x) {
    Scalar sum = input[i];
    sum += residual[i];
    squares += static_cast<float>(sum) * static_cast<float>(sum);
    residual[i] = sum;
  }
  using BlockReduce = cub::BlockReduce<float, 1024>;
  __shared__ typename BlockReduce::TempStorage storage;
  squares = BlockReduce(storage).Sum(squares, blockDim.x);
  if (threadIdx.x == 0) scale = rsqrtf(squares / n + eps);
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    input[blockIdx.x * n + i] =
        static_cast<Scalar>(static_cast<float>(residual[blockIdx.x * n + i]) * scale) * weight[i];
}

void add_rms_norm(__nv_bfloat16* input, __nv_bfloat16* residual, const __nv_bfloat16* weight,
                  float eps, int rows, int n) {
  if (rows == 0 || n == 0) return;
  add_rms_norm_kernel<<<rows, min(n, 1024)>>>(input, residual, weight, eps, n);
}

// Neither of these is called, and neither may stand in the way.
__global__ void reads_the_clock(unsigned* ticks) {
  asm volatile("mov.u32 %0, %%clock;" : "=r"(*ticks));
}

int main() {
  cublasHandle_t handle;
  cublasCreate(&handle);
  reads_the_clock<<<1, 1>>>(NULL);
  std::puts("This is the file's own test.");
}
