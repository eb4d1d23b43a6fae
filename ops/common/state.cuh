#pragma once

#include "cuda/kernels/access.cuh"

namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

/// A tensor that an optimizer updates in place.
template <class A>
struct State {
  explicit State(const View& view) : old(view), fresh(view) {}

  /// Stores `decay * old + addition`, and returns it unrounded.
  __device__ A advance(Index i, A decay, A addition) const {
    const A value = decay * old[i] + addition;
    fresh.store(i, value);
    return value;
  }

  In<A> old;
  Out<A> fresh;
};

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
