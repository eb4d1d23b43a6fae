#pragma once

#include "libconsistency/core/blas.hpp"

namespace consistency::ops::cpu {

/// result[rows, columns] += left[rows, depth] * right[depth, columns], for float and double.
/// The order of each sum depends on the sizes and strides alone.
template <class A>
void gemm(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
          Matrix<A> result);

}  // namespace consistency::ops::cpu
