// Elementwise kernels, copies and scatters, in the styles of real projects.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#define FOR_EACH(i, n) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
#define LAUNCH(kernel, n) kernel<<<(n) / 128 + 1, 128>>>

__global__ void gelu_kernel(float* y, const float* x, int n) {
  FOR_EACH(i, n)
  y[i] = 0.5F * x[i] * (1 + tanhf(0.7978845608F * (x[i] + 0.044715F * x[i] * x[i] * x[i])));
}

void gelu(float* y, const float* x, int n) { LAUNCH(gelu_kernel, n)(y, x, n); }

// fmaxf would drop a NaN.
__device__ float rectified(float x) { return x < 0 ? 0 : x; }

__global__ void relu_kernel(float* y, const float* x, int n) {
  const int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= n) {
    const float4 v = *reinterpret_cast<const float4*>(x + i);
    *reinterpret_cast<float4*>(y + i) =
        make_float4(rectified(v.x), rectified(v.y), rectified(v.z), rectified(v.w));
  } else {
    for (int tail = i; tail < n; ++tail) y[tail] = rectified(x[tail]);
  }
}

void relu(float* y, const float* x, int n) { LAUNCH(relu_kernel, (n + 3) / 4)(y, x, n); }

__global__ void swiglu_kernel(__nv_bfloat162* y, const __nv_bfloat162* gate,
                              const __nv_bfloat162* up, int pairs) {
  FOR_EACH(i, pairs) {
    const float2 g = __bfloat1622float2(gate[i]);
    y[i] = __hmul2(__floats2bfloat162_rn(g.x / (1 + expf(-g.x)), g.y / (1 + expf(-g.y))), up[i]);
  }
}

void swiglu(__nv_bfloat162* y, const __nv_bfloat162* gate, const __nv_bfloat162* up, int n) {
  LAUNCH(swiglu_kernel, n / 2)(y, gate, up, n / 2);
}

__global__ void transpose_kernel(float* y, const float* x, int rows, int columns, long row_stride,
                                 long column_stride) {
  __shared__ float tile[16][17];
  int row = blockIdx.y * 16 + threadIdx.y;
  int column = blockIdx.x * 16 + threadIdx.x;
  if (row < rows && column < columns)
    tile[threadIdx.y][threadIdx.x] = x[row * row_stride + column * column_stride];
  __syncthreads();
  row = blockIdx.y * 16 + threadIdx.x;
  column = blockIdx.x * 16 + threadIdx.y;
  if (row < rows && column < columns) y[column * rows + row] = tile[threadIdx.x][threadIdx.y];
}

void transpose(float* y, const float* x, int rows, int columns, long row_stride,
               long column_stride) {
  if (rows == 0 || columns == 0) return;
  transpose_kernel<<<dim3((columns + 15) / 16, (rows + 15) / 16), dim3(16, 16)>>>(
      y, x, rows, columns, row_stride, column_stride);
}

__global__ void embedding_backward_kernel(float* dweight, const float* dy, const int* indices,
                                          int count, int width) {
  FOR_EACH(i, count * width) atomicAdd(&dweight[indices[i / width] * width + i % width], dy[i]);
}

void embedding_backward(float* dweight, const float* dy, const int* indices, int count, int width) {
  LAUNCH(embedding_backward_kernel, count * width)(dweight, dy, indices, count, width);
}

__device__ void add_by_swapping(double* address, double value) {
  auto* const bits = reinterpret_cast<unsigned long long*>(address);
  unsigned long long seen = *bits;
  unsigned long long expected = 0;
  do {
    expected = seen;
    seen = atomicCAS(bits, expected, __double_as_longlong(__longlong_as_double(expected) + value));
  } while (seen != expected);
}

__global__ void scatter_kernel(double* y, const long* index, const double* src, int n) {
  FOR_EACH(i, n) add_by_swapping(y + index[i], src[i]);
}

void scatter_add(double* y, const double* x, const long* index, const double* src, int bins,
                 int n) {
  cudaMemcpy(y, x, bins * sizeof(double), cudaMemcpyDeviceToDevice);
  LAUNCH(scatter_kernel, n)(y, index, src, n);
}

__global__ void adam_kernel(float* weight, const float* grad, float* first, float* second, int n,
                            float lr, float beta1, float beta2, float eps, int step) {
  FOR_EACH(i, n) {
    const float g = grad[i];
    first[i] = beta1 * first[i] + (1 - beta1) * g;
    second[i] = beta2 * second[i] + (1 - beta2) * g * g;
    weight[i] -= lr / (1 - powf(beta1, step)) * first[i] /
                 (sqrtf(second[i] / (1 - powf(beta2, step))) + eps);
  }
}

void adam(float* weight, float* grad, float* first, float* second, int n, float lr, float beta1,
          float beta2, float eps, int step) {
  LAUNCH(adam_kernel, n)(weight, grad, first, second, n, lr, beta1, beta2, eps, step);
}
