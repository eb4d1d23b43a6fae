#pragma once

#include "ops/common/bilinear.cuh"
#include "ops/grid/op.hpp"

// From a grid point to the pixels that it samples, for the CUDA kernels.
namespace consistency::cuda::CONSISTENCY_CUDA_TARGET::points {

using ops::grid::Padding;
using ops::grid::Sampling;

/// A place along one axis, in pixels, and how fast it moves with the grid coordinate.
template <class A>
struct Position {
  A value;
  A rate;

  __device__ static Position of(const Sampling& s, A normalised, Index size) {
    const auto span = static_cast<A>(s.align_corners ? size - 1 : size);
    const A value =
        s.align_corners ? (normalised + 1) / 2 * span : ((normalised + 1) * span - 1) / 2;
    constexpr auto limit = static_cast<A>(ops::grid::farthest);
    return {fmin(fmax(value, -limit), limit), span / 2};
  }

  __device__ Position padded(const Sampling& s, Index size) const {
    if (s.padding == Padding::zeros) return *this;
    const Position at = s.padding == Padding::reflection && size > 1 ? reflected(s, size) : *this;
    const auto last = static_cast<A>(size - 1);
    if (at.value <= 0) return {0, 0};
    return at.value >= last ? Position{last, 0} : at;
  }

  __device__ Position reflected(const Sampling& s, Index size) const {
    const auto span = static_cast<A>(s.align_corners ? size - 1 : size);
    const A edge = s.align_corners ? A{0} : A{-0.5};
    const A phase = fmod(fabs(value - edge), 2 * span);
    const bool turned = (value < edge) != (phase >= span);
    return {(phase < span ? phase : 2 * span - phase) + edge, turned ? -rate : rate};
  }
};

/// The four pixels along one axis that bicubic interpolation draws on.
template <class A>
struct Cubic {
  Index pixel[4];  ///< Negative where there is none.
  A weight[4];
  A slope[4];

  __device__ Cubic(const Sampling& s, Position<A> at, Index size) {
    constexpr A a = ops::grid::cubic_sharpness;
    const A low = floor(at.value);
    for (int i = 0; i < 4; ++i) {
      const A signed_distance = (at.value - low) - static_cast<A>(i - 1);
      const A d = fabs(signed_distance);
      const bool is_inner = i == 1 || i == 2;
      weight[i] = is_inner ? ((a + 2) * d - (a + 3)) * d * d + 1
                           : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
      slope[i] = is_inner ? (3 * (a + 2) * d - 2 * (a + 3)) * d : (3 * a * d - 10 * a) * d + 8 * a;
      slope[i] *= i < 2 ? at.rate : -at.rate;

      const Position<double> place{static_cast<double>(low) + (i - 1), 0};
      pixel[i] = static_cast<Index>(place.padded(s, size).value);
      if (pixel[i] >= size) pixel[i] = -1;
    }
  }
};

/// Each kind of point has `value`, `slopes` (added to x and y) and `scatter`, on one plane.
template <class A>
class BilinearPoint {
 public:
  __device__ BilinearPoint(const Sampling& s, Position<A> y, Position<A> x)
      : y_(y.padded(s, s.images.size.h)),
        x_(x.padded(s, s.images.size.w)),
        point_(y_.value, x_.value, s.images.size) {}

  __device__ A value(const In<A>& data, Index plane) const {
    return point_.value(point_.load(data, plane));
  }

  __device__ void slopes(const In<A>& data, Index plane, A incoming, A& x, A& y) const {
    if (point_.is_nowhere()) return;
    const auto corners = point_.load(data, plane);
    x += incoming * (point_.slope_x(corners) * x_.rate);
    y += incoming * (point_.slope_y(corners) * y_.rate);
  }

  __device__ void scatter(A* plane, A amount) const { point_.scatter(plane, amount); }

 private:
  Position<A> y_, x_;
  Bilinear<A> point_;
};

template <class A>
class NearestPoint {
 public:
  __device__ NearestPoint(const Sampling& s, Position<A> y, Position<A> x) {
    const Pair size = s.images.size;
    const auto row = static_cast<Index>(rint(y.padded(s, size.h).value));
    const auto column = static_cast<Index>(rint(x.padded(s, size.w).value));
    if (row >= 0 && row < size.h && column >= 0 && column < size.w) pixel_ = row * size.w + column;
  }

  __device__ A value(const In<A>& data, Index plane) const {
    return pixel_ < 0 ? A{0} : data[plane + pixel_];
  }

  __device__ void slopes(const In<A>& /*data*/, Index /*plane*/, A /*incoming*/, A& /*x*/,
                         A& /*y*/) const {}

  __device__ void scatter(A* plane, A amount) const {
    if (pixel_ >= 0) atomicAdd(plane + pixel_, amount);
  }

 private:
  Index pixel_ = -1;
};

template <class A>
class BicubicPoint {
 public:
  __device__ BicubicPoint(const Sampling& s, Position<A> y, Position<A> x)
      : y_(s, y, s.images.size.h), x_(s, x, s.images.size.w), width_(s.images.size.w) {}

  __device__ A value(const In<A>& data, Index plane) const {
    A sum = 0;
    for_each(
        [&](int i, int j, Index at) { sum += y_.weight[i] * x_.weight[j] * data[plane + at]; });
    return sum;
  }

  __device__ void slopes(const In<A>& data, Index plane, A incoming, A& x, A& y) const {
    A across = 0;
    A down = 0;
    for_each([&](int i, int j, Index at) {
      across += y_.weight[i] * x_.slope[j] * data[plane + at];
      down += y_.slope[i] * x_.weight[j] * data[plane + at];
    });
    x += incoming * across;
    y += incoming * down;
  }

  __device__ void scatter(A* plane, A amount) const {
    for_each([&](int i, int j, Index at) {
      atomicAdd(plane + at, y_.weight[i] * x_.weight[j] * amount);
    });
  }

 private:
  template <class Visit>
  __device__ void for_each(Visit visit) const {
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        if (y_.pixel[i] >= 0 && x_.pixel[j] >= 0) visit(i, j, y_.pixel[i] * width_ + x_.pixel[j]);
      }
    }
  }

  Cubic<A> y_, x_;
  Index width_;
};

/// Stands for a point with a NaN coordinate, which samples nothing.
template <class A>
struct NoPoint {
  __device__ A value(const In<A>& /*data*/, Index /*plane*/) const { return 0; }
  __device__ void slopes(const In<A>& /*data*/, Index /*plane*/, A /*incoming*/, A& /*x*/,
                         A& /*y*/) const {}
  __device__ void scatter(A* /*plane*/, A /*amount*/) const {}
};

/// Calls `use` with point number `i` of the grid, of the kind that the mode asks for.
template <class A, class Use>
__device__ void with_point(const Sampling& s, const In<A>& grid, Index i, Use use) {
  if (isnan(grid[2 * i]) || isnan(grid[2 * i + 1])) return use(NoPoint<A>());
  const auto x = Position<A>::of(s, grid[2 * i], s.images.size.w);
  const auto y = Position<A>::of(s, grid[2 * i + 1], s.images.size.h);
  if (s.mode == ops::grid::Mode::bilinear) return use(BilinearPoint<A>(s, y, x));
  if (s.mode == ops::grid::Mode::nearest) return use(NearestPoint<A>(s, y, x));
  use(BicubicPoint<A>(s, y, x));
}

}  // namespace consistency::cuda::CONSISTENCY_CUDA_TARGET::points
