// Matrix products and convolutions, in the styles of real projects.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

constexpr int tile = 16;

__global__ void tiled_kernel(const float* __restrict__ a, const float* __restrict__ b,
                             float* __restrict__ c, int m, int n, int k) {
  __shared__ float left[tile][tile], right[tile][tile];
  const int row = blockIdx.y * tile + threadIdx.y;
  const int column = blockIdx.x * tile + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < k; start += tile) {
    left[threadIdx.y][threadIdx.x] =
        row < m && start + threadIdx.x < k ? a[row * k + start + threadIdx.x] : 0;
    right[threadIdx.y][threadIdx.x] =
        column < n && start + threadIdx.y < k ? b[(start + threadIdx.y) * n + column] : 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < tile; ++i) sum += left[threadIdx.y][i] * right[i][threadIdx.x];
    __syncthreads();  // The tiles are free again.
  }
  if (row < m && column < n) c[row * n + column] = sum;
}

void tiled_matmul(const float* a, const float* b, float* c, int m, int n, int k,
                  cudaStream_t stream) {
  if (m == 0 || n == 0) return;
  const dim3 grid((n + tile - 1) / tile, (m + tile - 1) / tile);
  tiled_kernel<<<grid, dim3(tile, tile), 0, stream>>>(a, b, c, m, n, k);
}

namespace batched {

template <class T, int Threads>
__global__ void __launch_bounds__(Threads, 2)
    kernel(const T* a, const T* b, T* c, int m, int n, int k) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n) return;
  a += (blockIdx.z * m + blockIdx.y) * k;
  b += blockIdx.z * k * n + column;
  T sum = 0;
  for (int i = 0; i < k; ++i) sum += a[i] * b[i * n];
  c[(blockIdx.z * m + blockIdx.y) * n + column] = sum;
}

}  // namespace batched

template <class T>
void batched_matmul(const T* a, const T* b, T* c, int batches, int m, int n, int k) {
  if (batches == 0 || m == 0 || n == 0) return;
  batched::kernel<T, 64><<<dim3((n + 63) / 64, m, batches), 64>>>(a, b, c, m, n, k);
}

// A warp for each output, two halves at a time.
__global__ void half_gemv_kernel(const half2* x, const half2* weight, half* y, int pairs) {
  float sum = 0;
  for (int i = threadIdx.x; i < pairs; i += warpSize) {
    const float2 u = __half22float2(x[i]);
    const float2 v = __half22float2(__ldg(&weight[blockIdx.x * pairs + i]));
    sum += u.x * v.x + u.y * v.y;
  }
  for (int distance = 16; distance > 0; distance /= 2)
    sum += __shfl_down_sync(0xffffffff, sum, distance);
  if (threadIdx.x == 0) y[blockIdx.x] = __float2half(sum);
}

void half_gemv(const half* x, const half* weight, half* y, int rows, int width) {
  if (rows == 0) return;
  half_gemv_kernel<<<rows, 32>>>(reinterpret_cast<const half2*>(x),
                                 reinterpret_cast<const half2*>(weight), y, width / 2);
}

__global__ void split_k_kernel(const float* a, const float* b, float* c, int n, int k) {
  const int share = (k + gridDim.y - 1) / gridDim.y;
  const int column = threadIdx.x;
  float sum = 0;
  for (int i = blockIdx.y * share; i < min(k, (blockIdx.y + 1) * share); ++i)
    sum += a[blockIdx.x * k + i] * b[i * n + column];
  atomicAdd(&c[blockIdx.x * n + column], sum);
}

void split_k_matmul(const float* a, const float* b, float* c, int m, int n, int k,
                    cudaStream_t stream) {
  if (m == 0 || n == 0) return;
  cudaMemsetAsync(c, 0, m * n * sizeof(float), stream);
  split_k_kernel<<<dim3(m, 4), n, 0, stream>>>(a, b, c, n, k);
}

__constant__ float taps[9];

// One channel, a 3 by 3 filter and one pixel of padding, through a tile with a halo.
__global__ void stencil_kernel(const float* image, float* out, int height, int width) {
  __shared__ float patch[10][10];
  for (int i = threadIdx.y * 8 + threadIdx.x; i < 100; i += 64) {
    const int y = blockIdx.y * 8 + i / 10 - 1;
    const int x = blockIdx.x * 8 + i % 10 - 1;
    patch[i / 10][i % 10] = y >= 0 && y < height && x >= 0 && x < width ? image[y * width + x] : 0;
  }
  __syncthreads();
  const int y = blockIdx.y * 8 + threadIdx.y;
  const int x = blockIdx.x * 8 + threadIdx.x;
  if (y >= height || x >= width) return;
  float sum = 0;
  for (int tap = 0; tap < 9; ++tap)
    sum += taps[tap] * patch[threadIdx.y + tap / 3][threadIdx.x + tap % 3];
  out[y * width + x] = sum;
}

void stencil(const float* image, const float* weight, float* out, int height, int width) {
  if (height == 0 || width == 0) return;
  cudaMemcpyToSymbol(taps, weight, sizeof taps, 0, cudaMemcpyDeviceToDevice);
  stencil_kernel<<<dim3((width + 7) / 8, (height + 7) / 8), dim3(8, 8)>>>(image, out, height,
                                                                          width);
}

// A block for each query. The keys pass through shared memory, a tile at a time.
__global__ void attention_kernel(const float* query, const float* key, const float* value,
                                 float* out, int keys, int width) {
  extern __shared__ __align__(16) unsigned char bytes[];
  float* const scores = reinterpret_cast<float*>(bytes);
  float top = -INFINITY;
  float total = 0;
  float mixed = 0;
  for (int start = 0; start < keys; start += blockDim.x) {
    const int count = min(keys - start, static_cast<int>(blockDim.x));
    float score = 0;
    for (int e = 0; threadIdx.x < count && e < width; ++e)
      score += query[blockIdx.x * width + e] * key[(start + threadIdx.x) * width + e];
    scores[threadIdx.x] = score * rsqrtf(width);
    __syncthreads();
    for (int j = 0; j < count && threadIdx.x < width; ++j) {
      const float raised = fmaxf(top, scores[j]);
      const float shrink = expf(top - raised);
      const float weight = expf(scores[j] - raised);
      total = total * shrink + weight;
      mixed = mixed * shrink + weight * value[(start + j) * width + threadIdx.x];
      top = raised;
    }
    __syncthreads();
  }
  if (threadIdx.x < width) out[blockIdx.x * width + threadIdx.x] = keys > 0 ? mixed / total : 0;
}

void attention(const float* query, const float* key, const float* value, float* out, int queries,
               int keys, int width) {
  if (queries == 0) return;
  attention_kernel<<<queries, 64, 64 * sizeof(float)>>>(query, key, value, out, keys, width);
}
