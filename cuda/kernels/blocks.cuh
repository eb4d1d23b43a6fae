#pragma once

#include "cuda/kernels/access.cuh"

// Whole kernels that several operators launch. Each exists for float and double.
namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

/// Where element (row, column) of each matrix of a batch lies in its tensor.
struct Strides {
  Index row_stride;
  Index column_stride;
  Index batch_stride = 0;
  Index start = 0;

  Strides transposed() const { return {column_stride, row_stride, batch_stride, start}; }

  __device__ Index operator()(Index batch, Index row, Index column) const {
    return start + batch * batch_stride + row * row_stride + column * column_stride;
  }
};

template <class Access>
struct Matrices {
  Access elements;
  Strides layout;
};

struct GemmSize {
  Index rows;
  Index columns;
  Index depth;
  Index batches = 1;
};

/// result = left * right + bias, for each matrix of a batch. A zero stride broadcasts the bias.
template <class A>
void gemm(GemmSize size, Matrices<In<A>> left, Matrices<In<A>> right, Matrices<Out<A>> result,
          Matrices<In<A>> bias = {});

/// Sums an [outer, channels, inner] tensor over its first and last axes.
template <class A>
void channel_sums(Index outer, Index channels, Index inner, In<A> data, Out<A> sums);

template <class A>
void copy(Index count, In<A> from, Out<A> to);

/// Writes or adds to `gradient` the sums in `buffer`, which are in the accumulate type.
template <class A>
void commit(const View& buffer, const Gradient& gradient) {
  if (gradient) copy(buffer.size, In<A>(buffer), Out<A>(gradient));
}

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
