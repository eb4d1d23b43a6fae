#pragma once

#include <array>
#include <cmath>

#include <algorithm>
#include "libconsistency/core/shape.hpp"

// Interpolation for the CPU kernels, which work out a stencil once and apply it to every channel.
namespace consistency::ops::cpu {

/// The pixels along one axis that a coordinate draws on. By default, none.
template <class A, int Width = 2>
struct Axis {
  static constexpr Index outside = -1;

  std::array<Index, Width> pixel;
  std::array<A, Width> weight{};
  std::array<A, Width> slope{};  ///< The weight's derivative with respect to the coordinate.

  Axis() { pixel.fill(outside); }

  static Axis single(Index at) {
    Axis axis;
    axis.pixel[0] = at;
    axis.weight[0] = 1;
    return axis;
  }

  /// Linear, with zeros around the image.
  static Axis linear(A coordinate, Index size) {
    Axis axis;
    if (!(coordinate >= -1 && coordinate < static_cast<A>(size))) return axis;
    const A floor = std::floor(coordinate);
    const auto low = static_cast<Index>(floor);
    axis.pixel = {low, low + 1 < size ? low + 1 : outside};
    axis.weight = {floor + 1 - coordinate, coordinate - floor};
    axis.slope = {-1, 1};
    return axis;
  }
};

template <class A, int Width = 2>
struct Stencil {
  Axis<A, Width> y;
  Axis<A, Width> x;
  Index row_stride = 0;

  bool misses_the_image() const {
    return std::ranges::max(y.pixel) < 0 || std::ranges::max(x.pixel) < 0;
  }

  A value(const A* plane) const { return combine(plane, y.weight, x.weight); }
  A slope_y(const A* plane) const { return combine(plane, y.slope, x.weight); }
  A slope_x(const A* plane) const { return combine(plane, y.weight, x.slope); }

  /// The transpose of `value`.
  void spread(A* plane, A amount) const {
    for_each([&](int i, int j, Index at) { plane[at] += y.weight[i] * x.weight[j] * amount; });
  }

 private:
  template <class Visit>
  void for_each(Visit visit) const {
    for (int i = 0; i < Width; ++i) {
      for (int j = 0; j < Width; ++j) {
        if (y.pixel[i] >= 0 && x.pixel[j] >= 0) visit(i, j, y.pixel[i] * row_stride + x.pixel[j]);
      }
    }
  }

  A combine(const A* plane, const std::array<A, Width>& rows,
            const std::array<A, Width>& columns) const {
    A sum = 0;
    for_each([&](int i, int j, Index at) { sum += rows[i] * columns[j] * plane[at]; });
    return sum;
  }
};

}  // namespace consistency::ops::cpu
