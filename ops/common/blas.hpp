#pragma once

#include <string>

#include "libconsistency/core/shape.hpp"

namespace consistency::ops::cpu {

template <class T>
struct Matrix {
  T* data;
  Index row_stride;
  Index column_stride = 1;

  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// result[rows, columns] += left[rows, depth] * right[depth, columns], for float and double.
template <class A>
void gemm(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
          Matrix<A> result);

/// The library and the kernels that it chose for this processor.
std::string blas_description();

}  // namespace consistency::ops::cpu
