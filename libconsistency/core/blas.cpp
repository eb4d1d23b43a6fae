#include "libconsistency/core/blas.hpp"

#include <blis.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "libconsistency/core/vectorised.hpp"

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

/// Null leaves the choice to BLIS, as it must from version 2 on.
cntx_t* widest_kernels() {
#if defined(BLIS_CONFIG_SKX) && BLIS_VERSION_MAJOR < 2
  bli_init();
  if (chosen_isa == Isa::avx512) {
    const cntx_t* const kernels = bli_gks_lookup_nat_cntx(BLIS_ARCH_SKX);
    return const_cast<cntx_t*>(kernels);
  }
#endif
  return nullptr;
}

template <class A>
void call_blis(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
               Matrix<A> result, A kept, cntx_t* kernels, rntm_t* options) {
  const auto call = [&](auto blis_gemm) {
    A one = 1;
    blis_gemm(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, rows, columns, depth, &one,
              const_cast<A*>(left.data), left.row_stride, left.column_stride,
              const_cast<A*>(right.data), right.row_stride, right.column_stride, &kept, result.data,
              result.row_stride, result.column_stride, kernels, options);
  };
  if constexpr (std::is_same_v<A, float>) {
    call(bli_sgemm_ex);
  } else {
    call(bli_dgemm_ex);
  }
}

}  // namespace

template <class A>
void blas_gemm(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
               Matrix<A> result) {
  if (rows == 0 || columns == 0 || depth == 0) return;
  // At these sizes BLIS uses its main kernels anyway, so the widest give the same bits.
  if (std::min({rows, columns, depth}) >= 256)
    return widest_gemm(rows, columns, depth, left, right, result, /*adds=*/true);
  call_blis<A>(rows, columns, depth, left, right, result, 1, nullptr, nullptr);
}

// Each of BLIS's main kernels adds its terms in order. The order changes only where BLIS splits the
// depth, or picks a kernel for small matrices, so it gets to do neither.
template <class A>
void widest_gemm(Index rows, Index columns, Index depth, Matrix<const A> left,
                 Matrix<const A> right, Matrix<A> result, bool adds) {
  constexpr Index unsplit_depth = 256;
  static cntx_t* const kernels = widest_kernels();
  rntm_t options = BLIS_RNTM_INITIALIZER;
  bli_rntm_disable_l3_sup(&options);
  for (Index k = 0; k < depth; k += unsplit_depth) {
    call_blis<A>(rows, columns, std::min(unsplit_depth, depth - k), left.from(0, k),
                 right.from(k, 0), result, adds || k > 0 ? 1 : 0, kernels, &options);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define INSTANTIATE(A)                                                                       \
  template void blas_gemm(Index, Index, Index, Matrix<const A>, Matrix<const A>, Matrix<A>); \
  template void widest_gemm(Index, Index, Index, Matrix<const A>, Matrix<const A>, Matrix<A>, bool);
// NOLINTEND(bugprone-macro-parentheses)
INSTANTIATE(float)
INSTANTIATE(double)
#undef INSTANTIATE

std::string blas_description() {
  bli_init();
  return fmt::format("BLIS {} ({} kernels)", bli_info_get_version_str(),
                     bli_arch_string(bli_arch_query_id()));
}

}  // namespace consistency
