#pragma once

#include "cuda/kernels/kernels.cuh"

namespace consistency::cuda::CONSISTENCY_CUDA_TARGET {

/// The four pixels around one point of a [height, width] plane, with zeros around the plane.
template <class A>
class Bilinear {
 public:
  struct Corners {
    A top_left, top_right, bottom_left, bottom_right;
  };

  __device__ Bilinear(A y, A x, Pair size) : size_(size) {
    // Written so that NaN counts as outside.
    if (!(y >= -1 && y < static_cast<A>(size.h) && x >= -1 && x < static_cast<A>(size.w))) return;
    top_ = static_cast<Index>(floor(y));
    left_ = static_cast<Index>(floor(x));
    down_ = y - floor(y);
    across_ = x - floor(x);
  }

  __device__ static Bilinear nowhere(Pair size) { return {-2, -2, size}; }

  __device__ bool is_nowhere() const { return top_ < -1; }

  /// From the plane that begins at element `plane` of `data`.
  __device__ Corners load(const In<A>& data, Index plane) const {
    const auto at = [&](Index row, Index column) {
      return holds(row, column) ? data[plane + row * size_.w + column] : A{0};
    };
    return {at(top_, left_), at(top_, left_ + 1), at(top_ + 1, left_), at(top_ + 1, left_ + 1)};
  }

  __device__ A value(const Corners& c) const {
    return (1 - down_) * ((1 - across_) * c.top_left + across_ * c.top_right) +
           down_ * ((1 - across_) * c.bottom_left + across_ * c.bottom_right);
  }

  __device__ A slope_y(const Corners& c) const {
    return (1 - across_) * (c.bottom_left - c.top_left) + across_ * (c.bottom_right - c.top_right);
  }

  __device__ A slope_x(const Corners& c) const {
    return (1 - down_) * (c.top_right - c.top_left) + down_ * (c.bottom_right - c.bottom_left);
  }

  __device__ void scatter(A* plane, A amount) const {
    const auto add = [&](Index row, Index column, A weight) {
      if (holds(row, column)) atomicAdd(plane + row * size_.w + column, weight * amount);
    };
    add(top_, left_, (1 - down_) * (1 - across_));
    add(top_, left_ + 1, (1 - down_) * across_);
    add(top_ + 1, left_, down_ * (1 - across_));
    add(top_ + 1, left_ + 1, down_ * across_);
  }

 private:
  __device__ bool holds(Index row, Index column) const {
    return row >= 0 && row < size_.h && column >= 0 && column < size_.w;
  }

  Pair size_;
  Index top_ = -2;
  Index left_ = -2;
  A down_ = 0;
  A across_ = 0;
};

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET
