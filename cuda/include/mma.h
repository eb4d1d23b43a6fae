#pragma once

// Enough of the tensor cores' interface for a file to compile. A kernel that uses it ends the run
// with exit 3.

#include <cuda_bf16.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static constexpr int num_elements = 8;
  std::conditional_t<std::is_same_v<T, precision::tf32>, float, T> x[num_elements];

  fragment(CONSISTENCY_HERE) {
    consistency::cuda::checks::unsupported("tensor cores (wmma)", {file, line});
  }
};

inline float __float_to_tf32(float x) { return x; }

template <class... Arguments>
void fill_fragment(const Arguments&...) {}
template <class... Arguments>
void load_matrix_sync(const Arguments&...) {}
template <class... Arguments>
void store_matrix_sync(const Arguments&...) {}
template <class... Arguments>
void mma_sync(const Arguments&...) {}

}  // namespace nvcuda::wmma
