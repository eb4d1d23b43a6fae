// Bugs from public reports, restated. Each kernel is right on its spec in reports.json.
#include <cuda_runtime.h>

#include <cfloat>
#include <cmath>
#include <stdexcept>

__device__ float warp_sum(float value) {
  for (int flipped = 16; flipped > 0; flipped >>= 1) value += __shfl_xor_sync(~0U, value, flipped);
  return value;
}

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The guard lets through rows that the vector loads cannot take.
__global__ void gate_kernel(float* y, const float* gate, const float* up, int width) {
  const long first = static_cast<long>(blockIdx.x) * width;
  for (int i = 4 * threadIdx.x; i < width; i += 4 * blockDim.x) {
    const float4 g = *reinterpret_cast<const float4*>(gate + first + i);
    const float own[] = {g.x, g.y, g.z, g.w};
    for (int k = 0; k < 4 && i + k < width; ++k) y[first + i + k] = own[k] * up[first + i + k];
  }
}
void gate(float* y, const float* gate, const float* up, int rows, int width) {
  if (width % 2 != 0) throw std::invalid_argument("the width must be even");
  if (rows > 0) gate_kernel<<<rows, 32>>>(y, gate, up, width);
}

__global__ void product_kernel(float* c, const float* a, const float* b, int rows, int n, int k,
                               int depth) {
  const int i = thread_number();
  if (i >= rows * n) return;
  float sum = 0;
  for (int j = 0; j < depth; ++j) sum += a[i / n * k + j] * b[j * n + i % n];
  c[i] = sum;
}
// Only whole tiles of 16 rows are stored.
void product_by_tiles(float* c, const float* a, const float* b, int m, int n, int k) {
  product_kernel<<<m * n / 64 + 1, 64>>>(c, a, b, m / 16 * 16, n, k, k);
}
// The depth is taken in whole stages of 512.
void product_by_stages(float* c, const float* a, const float* b, int m, int n, int k) {
  product_kernel<<<m * n / 64 + 1, 64>>>(c, a, b, m, n, k, k / 512 * 512);
}

// Every thread loads, as if the width were the next size that there is a kernel for.
__global__ void padded_norm_kernel(float* y, const float* x, int width, int padded, float eps) {
  x += static_cast<long>(blockIdx.x) * width;
  y += static_cast<long>(blockIdx.x) * width;
  float squares = 0;
  for (int i = threadIdx.x; i < padded; i += 32) {
    const float value = *static_cast<const volatile float*>(x + i);
    squares += i < width ? value * value : 0;
  }
  const float scale = rsqrtf(warp_sum(squares) / width + eps);
  for (int i = threadIdx.x; i < width; i += 32) y[i] = x[i] * scale;
}
void padded_norm(float* y, const float* x, int rows, int width, float eps) {
  int padded = 128;
  while (padded < width) padded *= 2;
  if (rows * width > 0)
    padded_norm_kernel<<<rows, 32>>>(y, x, width, width < 128 ? width : padded, eps);
}

enum class Flaw { none, misaligned_rows, no_maximum, narrow_offsets };

__global__ void softmax_kernel(float* y, const float* x, int rows, int n, Flaw flaw) {
  const long row = static_cast<long>(blockIdx.y) * blockDim.x * gridDim.x + thread_number();
  if (row >= rows) return;
  const long first = flaw == Flaw::narrow_offsets ? static_cast<unsigned>(row * n) : row * n;
  x += first;
  y += first;
  float top = flaw == Flaw::no_maximum ? 0 : -INFINITY, total = 0;
  for (int i = 0; flaw != Flaw::no_maximum && i < n; ++i) top = fmaxf(top, x[i]);
  // The path for middling widths skips to an aligned address, and forgets what it skipped.
  const int skipped = flaw == Flaw::misaligned_rows && n > 512 && n < 1024 ? first % 2 : 0;
  for (int i = skipped; i < n; ++i) total += expf(x[i] - top);
  for (int i = 0; i < n; ++i) y[i] = expf(x[i] - top) / total;
}
void softmax(float* y, const float* x, int rows, int n, int flaw) {
  softmax_kernel<<<rows / 32 + 1, 32>>>(y, x, rows, n, static_cast<Flaw>(flaw));
}
// The two outer axes lie on grid.y.
void softmax_on_y(float* y, const float* x, int outer, int inner, int n) {
  if (outer * inner > 0)
    softmax_kernel<<<dim3(1, outer * inner), 1>>>(y, x, outer * inner, n, Flaw::none);
}
// A lone row is squeezed to a vector, and the axis is not adjusted.
void softmax_squeezed(float* y, const float* x, int rows, int n) {
  rows == 1 ? softmax(y, x, n, 1, 0) : softmax(y, x, rows, n, 0);
}

// FLT_MIN is the smallest positive float.
__global__ void pool_kernel(float* y, const float* x, int planes, int height, int width) {
  const int i = thread_number(), down = height / 2, across = width / 2;
  if (i >= planes * down * across) return;
  x += (i / across / down * height + i / across % down * 2) * width + i % across * 2;
  float top = FLT_MIN;
  for (const float value : {x[0], x[1], x[width], x[width + 1]})
    top = value > top || value != value ? value : top;
  y[i] = top;
}
void max_pool(float* y, const float* x, int planes, int height, int width) {
  pool_kernel<<<planes * height * width / 256 + 1, 64>>>(y, x, planes, height, width);
}

// tanh by way of exp, which overflows.
__global__ void gelu_kernel(float* y, const float* x, int n) {
  const int i = thread_number();
  if (i >= n) return;
  const float e = expf(2 * 0.7978845608F * (x[i] + 0.044715F * x[i] * x[i] * x[i]));
  y[i] = x[i] * (e / (e + 1));
}
void gelu(float* y, const float* x, int n) { gelu_kernel<<<n / 64 + 1, 64>>>(y, x, n); }

// The variance as the mean square less the squared mean.
__global__ void one_pass_norm_kernel(float* y, const float* x, int n, float eps) {
  x += static_cast<long>(blockIdx.x) * n;
  y += static_cast<long>(blockIdx.x) * n;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < n; i += 32) {
    sum += x[i];
    squares += x[i] * x[i];
  }
  const float mean = warp_sum(sum) / n;
  const float scale = rsqrtf(warp_sum(squares) / n - mean * mean + eps);
  for (int i = threadIdx.x; i < n; i += 32) y[i] = (x[i] - mean) * scale;
}
void one_pass_norm(float* y, const float* x, int rows, int n, float eps) {
  if (rows > 0) one_pass_norm_kernel<<<rows, 32>>>(y, x, n, eps);
}

// The best value so far starts at zero.
__global__ void argmax_kernel(long* y, const float* x, int rows, int n) {
  const int row = thread_number();
  if (row >= rows) return;
  float top = 0;
  y[row] = 0;
  for (int i = 0; i < n; ++i) {
    if (!(x[row * n + i] <= top) && top == top) top = x[row * n + (y[row] = i)];
  }
}
void argmax(long* y, const float* x, int rows, int n) {
  argmax_kernel<<<rows / 32 + 1, 32>>>(y, x, rows, n);
}

// The first call's length is kept, and later ones wrap round it.
__global__ void add_kernel(float* y, const float* a, const float* b, int n, int period) {
  if (const int i = thread_number(); i < n) y[i] = a[i % period] + b[i % period];
}
void cached_add(float* y, const float* a, const float* b, int n) {
  if (n == 0) return;
  static const int period = n;
  add_kernel<<<n / 64 + 1, 64>>>(y, a, b, n, period);
}

// Its scratch memory is zero only when it is new.
__global__ void total_kernel(float* y, float* scratch, const float* x, int n) {
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) sum += x[i];
  sum = warp_sum(sum);
  if (threadIdx.x == 0) *y = *scratch += sum;
}
void total(float* y, const float* x, int n) {
  static float* scratch = nullptr;
  static int calls = 0;
  if (scratch == nullptr) cudaMalloc(&scratch, sizeof(float));
  if (++calls <= 2) cudaMemset(scratch, 0, sizeof(float));  // A warm-up.
  total_kernel<<<1, 32>>>(y, scratch, x, n);
}
