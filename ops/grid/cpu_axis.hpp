#pragma once

#include <algorithm>

#include "ops/grid/cpu_stencil.hpp"
#include "ops/grid/op.hpp"

namespace consistency::ops::grid {

/// From grid coordinates to the stencils' axes, for the CPU kernels.
template <class A>
class AxisMaker {
 public:
  AxisMaker(const Sampling& s, Index size)
      : s_(s),
        size_(size),
        last_(static_cast<A>(size - 1)),
        span_(s.align_corners ? last_ : last_ + 1),
        edge_(s.align_corners ? A{0} : A{-0.5}) {}

  /// Bicubic at width 4, else bilinear or nearest. The slopes are along the grid coordinate.
  template <int Width>
  cpu::Axis<A, Width> make(A normalised) const {
    if (std::isnan(normalised)) return {};
    Position at{std::clamp<A>((normalised + 1) * (span_ / 2) + edge_, -farthest, farthest),
                span_ / 2};
    cpu::Axis<A, Width> axis;
    if constexpr (Width == 4) {
      axis = cubic(at.value);
    } else {
      at = pad(at);
      axis = s_.mode == Mode::nearest ? nearest(at.value) : cpu::Axis<A>::linear(at.value, size_);
    }
    for (A& slope : axis.slope) slope *= at.rate;
    return axis;
  }

 private:
  template <class T>
  struct PositionIn {
    T value;
    T rate;
  };
  using Position = PositionIn<A>;

  template <class T>
  PositionIn<T> pad(PositionIn<T> at) const {
    if (s_.padding == Padding::zeros) return at;
    if (s_.padding == Padding::reflection && span_ > 0) {
      const T phase = std::remainder(at.value - edge_, T{2} * span_);
      at = {std::abs(phase) + edge_, phase < 0 ? -at.rate : at.rate};
    }
    if (at.value <= 0) return {0, 0};
    if (at.value >= last_) return {last_, 0};
    return at;
  }

  cpu::Axis<A> nearest(A position) const {
    const A pixel = std::nearbyint(position);
    if (pixel < 0 || pixel > last_) return {};
    return cpu::Axis<A>::single(static_cast<Index>(pixel));
  }

  cpu::Axis<A, 4> cubic(A position) const {
    constexpr A a = cubic_sharpness;
    const A floor = std::floor(position);
    const A t = position - floor;
    const A u = 1 - t;
    cpu::Axis<A, 4> axis;
    axis.weight = {a * t * u * u, ((a + 2) * t - (a + 3)) * t * t + 1,
                   ((a + 2) * u - (a + 3)) * u * u + 1, a * u * t * t};
    axis.slope = {a * u * (u - 2 * t), (3 * (a + 2) * t - 2 * (a + 3)) * t,
                  (2 * (a + 3) - 3 * (a + 2) * u) * u, a * t * (2 * u - t)};
    for (int i = 0; i < 4; ++i) {
      // In double, where every pixel's number is exact.
      const auto pixel = static_cast<Index>(pad<double>({double{floor} - 1 + i, 0}).value);
      if (pixel >= 0 && pixel < size_) axis.pixel[i] = pixel;
    }
    return axis;
  }

  const Sampling& s_;
  Index size_;
  A last_;
  A span_;  ///< The length in pixels that -1 to 1 covers.
  A edge_;  ///< The pixel coordinate of -1.
};

}  // namespace consistency::ops::grid
