#include "libconsistency/core/blas.hpp"

#include <blis.h>
#include <fmt/core.h>

#include <cstdlib>
#include <type_traits>

namespace consistency {
namespace {

/// BLIS falls back to slow portable kernels on processors newer than itself. Its AVX2 kernels are
/// also what makes a failing seed replay with the same bits on AVX2 and AVX-512 machines.
/// This runs before main, while no other thread can be reading the environment.
const bool kernels_chosen = [] {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    setenv("BLIS_ARCH_TYPE", std::to_string(BLIS_ARCH_HASWELL).c_str(), /*overwrite=*/0);
  }
#endif
  return true;
}();

}  // namespace

template <class A>
void blas_gemm(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
               Matrix<A> result) {
  if (rows == 0 || columns == 0 || depth == 0) return;
  const auto call = [&](auto blis_gemm) {
    A one = 1;
    blis_gemm(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, rows, columns, depth, &one,
              const_cast<A*>(left.data), left.row_stride, left.column_stride,
              const_cast<A*>(right.data), right.row_stride, right.column_stride, &one, result.data,
              result.row_stride, result.column_stride);
  };
  if constexpr (std::is_same_v<A, float>) {
    call(bli_sgemm);
  } else {
    call(bli_dgemm);
  }
}

template void blas_gemm(Index, Index, Index, Matrix<const float>, Matrix<const float>,
                        Matrix<float>);
template void blas_gemm(Index, Index, Index, Matrix<const double>, Matrix<const double>,
                        Matrix<double>);

std::string blas_description() {
  bli_init();
  return fmt::format("BLIS {} ({} kernels)", bli_info_get_version_str(),
                     bli_arch_string(bli_arch_query_id()));
}

}  // namespace consistency
