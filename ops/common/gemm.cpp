#include "ops/common/gemm.hpp"

#include "libconsistency/core/parallel.hpp"
#include "ops/common/cpu_statistics.hpp"

namespace consistency::ops::cpu {
namespace {

/// Up to this many products, a BLAS takes longer to set up than the loops below take in all.
constexpr Index most_products_by_loops = 1 << 13;

template <class A>
void add_scaled(A* __restrict to, A factor, const A* __restrict from, Index count) {
  for (Index i = 0; i < count; ++i) to[i] += factor * from[i];
}

template <class A>
void by_rows(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
             Matrix<A> result) {
  for (Index k = 0; k < depth; ++k) {
    for (Index row = 0; row < rows; ++row)
      add_scaled(&result(row, 0), left(row, k), &right(k, 0), columns);
  }
}

template <class A>
void by_dots(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
             Matrix<A> result) {
  const bool is_long = depth >= 4 * lanes && left.column_stride == 1 && right.row_stride == 1;
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      const A* const x = &left(row, 0);
      const A* const y = &right(0, column);
      A sum = is_long ? tree_sum<A>(depth, [=](Index k) { return x[k] * y[k]; }) : 0;
      for (Index k = 0; !is_long && k < depth; ++k) sum += left(row, k) * right(k, column);
      result(row, column) += sum;
    }
  }
}

}  // namespace

template <class A>
void gemm(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
          Matrix<A> result) {
  if (rows == 0 || columns == 0 || depth == 0) return;
  if (rows * columns <= most_products_by_loops / depth) {
    const bool has_rows = columns >= lanes && right.column_stride == 1 && result.column_stride == 1;
    if (has_rows) return vectorised([=] { by_rows(rows, columns, depth, left, right, result); });
    return vectorised([=] { by_dots(rows, columns, depth, left, right, result); });
  }

  // BLIS repacks the other operand for each band, so bands are few and wide.
  const Index longer = std::max(rows, columns);
  const Index bands = std::clamp<Index>(longer / 1024 * 2, 1, 16);
  in_parallel(longer, (longer + bands - 1) / bands, [&](Index first, Index end) {
    if (rows >= columns)
      return blas_gemm(end - first, columns, depth, left.from(first, 0), right,
                       result.from(first, 0));
    blas_gemm(rows, end - first, depth, left, right.from(0, first), result.from(0, first));
  });
}

template void gemm(Index, Index, Index, Matrix<const float>, Matrix<const float>, Matrix<float>);
template void gemm(Index, Index, Index, Matrix<const double>, Matrix<const double>, Matrix<double>);

}  // namespace consistency::ops::cpu
