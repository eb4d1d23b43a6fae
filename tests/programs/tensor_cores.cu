// Products of small integers, which every tensor core gives exactly. The layouts of the fragments
// are written out from the figures of the PTX manual.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <random>

#include "expect.cuh"

using namespace nvcuda;

// A is [m, k], B is [n, k] and C is [m, n], each by rows.

template <class T, class Held, class Sum, int M, int N, int K>
__global__ void with_wmma(const Held* a, const Held* b, Sum* c) {
  wmma::fragment<wmma::matrix_a, M, N, K, T, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, M, N, K, T, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sums;
  wmma::load_matrix_sync(left, a, K);
  wmma::load_matrix_sync(right, b, K);
  wmma::load_matrix_sync(sums, c, N, wmma::mem_row_major);
  wmma::mma_sync(sums, left, right, sums);
  wmma::store_matrix_sync(c, sums, N, wmma::mem_row_major);
}

__device__ unsigned word(const void* at) { return *static_cast<const unsigned*>(at); }

#define FRAGMENT_PRODUCT(name, T, Sum, kind, K, instruction)                            \
  __global__ void name(const T* a, const T* b, Sum* c) {                                \
    const int row = threadIdx.x / 4, k = threadIdx.x % 4 * (K / 8);                     \
    Sum* const own = c + row * 8 + threadIdx.x % 4 * 2;                                 \
    asm(instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"  \
        : "+" kind(own[0]), "+" kind(own[1]), "+" kind(own[64]), "+" kind(own[65])      \
        : "r"(word(a + row * K + k)), "r"(word(a + (row + 8) * K + k)),                 \
          "r"(word(a + row * K + k + K / 2)), "r"(word(a + (row + 8) * K + k + K / 2)), \
          "r"(word(b + row * K + k)), "r"(word(b + row * K + k + K / 2)));              \
  }
FRAGMENT_PRODUCT(in_bf16, __nv_bfloat16, float, "f", 16,
                 "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")
FRAGMENT_PRODUCT(in_tf32, float, float, "f", 8,
                 "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")
FRAGMENT_PRODUCT(in_int8, signed char, int, "r", 32,
                 "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32")

/// Through shared memory, where B lies transposed.
__global__ void with_ldmatrix(const half* a, const half* b, float* c) {
  __shared__ __align__(16) half left[16][16], right[16][8];
  const int lane = threadIdx.x;
  for (int i = lane; i < 256; i += 32) left[i / 16][i % 16] = a[i];
  for (int i = lane; i < 128; i += 32) right[i % 16][i / 16] = b[i];
  __syncwarp();
  unsigned x[4], y[2];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "l"(&left[lane % 16][lane / 16 * 8])
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.b16 {%0, %1}, [%2];"
               : "=r"(y[0]), "=r"(y[1])
               : "l"(right[lane % 16])
               : "memory");
  float* const own = c + lane * 2;
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, "
      "%9}, {%0, %1, %2, %3};"
      : "+f"(own[0]), "+f"(own[1]), "+f"(own[64]), "+f"(own[65])
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
}

template <class T, class Sum>
bool multiplies(void (*kernel)(const T*, const T*, Sum*), int m, int n, int k) {
  static std::mt19937 random(0);
  T *const a = managed<T>(m * k), *const b = managed<T>(n * k);
  Sum* const c = managed<Sum>(m * n);
  for (int i = 0; i < m * k; ++i) a[i] = static_cast<T>(random() % 9 - 4.0F);
  for (int i = 0; i < n * k; ++i) b[i] = static_cast<T>(random() % 9 - 4.0F);
  for (int i = 0; i < m * n; ++i) c[i] = static_cast<Sum>(i);
  kernel<<<1, 32>>>(a, b, c);
  cudaDeviceSynchronize();
  for (int i = 0; i < m * n; ++i) {
    float sum = i;
    for (int j = 0; j < k; ++j)
      sum += static_cast<float>(a[i / n * k + j]) * static_cast<float>(b[i % n * k + j]);
    if (static_cast<float>(c[i]) != sum) return false;
  }
  return true;
}

int main() {
  EXPECT(multiplies(with_wmma<half, half, float, 16, 16, 16>, 16, 16, 16));
  EXPECT(multiplies(with_wmma<half, half, half, 32, 8, 16>, 32, 8, 16));
  EXPECT(multiplies(with_wmma<__nv_bfloat16, __nv_bfloat16, float, 8, 32, 16>, 8, 32, 16));
  EXPECT(multiplies(with_wmma<wmma::precision::tf32, float, float, 16, 16, 8>, 16, 16, 8));
  EXPECT(multiplies(with_wmma<signed char, signed char, int, 16, 16, 16>, 16, 16, 16));
  EXPECT(multiplies(with_wmma<double, double, double, 8, 8, 4>, 8, 8, 4));
  EXPECT(multiplies(in_bf16, 16, 8, 16));
  EXPECT(multiplies(in_tf32, 16, 8, 8));
  EXPECT(multiplies(in_int8, 16, 8, 32));
  EXPECT(multiplies(with_ldmatrix, 16, 8, 16));
  std::puts("all agree");
}
