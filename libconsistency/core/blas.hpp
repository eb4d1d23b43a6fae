#pragma once

#include <string>

#include "libconsistency/core/shape.hpp"

namespace consistency {

/// A strided view of a matrix. It does not own the elements.
template <class T>
struct Matrix {
  T* data;
  Index row_stride;
  Index column_stride = 1;

  T& operator()(Index row, Index column) const {
    return data[row * row_stride + column * column_stride];
  }
  Matrix from(Index row, Index column) const {
    return {&(*this)(row, column), row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// result[rows, columns] += left[rows, depth] * right[depth, columns], for float and double.
template <class A>
void blas_gemm(Index rows, Index columns, Index depth, Matrix<const A> left, Matrix<const A> right,
               Matrix<A> result);

/// The same on the processor's widest kernels. They add in one order, so the bits
/// are still the same on AVX2 and AVX-512. It overwrites `result` unless `adds`.
template <class A>
void widest_gemm(Index rows, Index columns, Index depth, Matrix<const A> left,
                 Matrix<const A> right, Matrix<A> result, bool adds);

/// The library and the kernels that it chose for this processor.
std::string blas_description();

}  // namespace consistency
