#pragma once

#include "ops/common/windows.hpp"

namespace consistency::ops {

/// A window that slides along any number of axes, as in convolution and pooling. It has their shape
/// rule, and the indexing of their references. Pixels, positions and taps are each numbered in
/// row-major order. The kernels index by their own Windows, for two axes.
class Sliding {
 public:
  static constexpr Index outside = -1;

  struct Axis {
    Index pixels, positions, kernel, stride, padding, dilation;

    Index span() const { return dilation * (kernel - 1) + 1; }
  };

  Sliding() = default;
  /// Over the node's first input, with its "stride", "padding", "dilation" and "ceil_mode". With
  /// `is_transposed` that input has the positions, and not the pixels. Throws OperandError.
  Sliding(const Node& node, const Shape& kernel, const Shape& usual_stride,
          bool is_transposed = false);

  const std::vector<Axis>& axes() const { return axes_; }
  Shape sizes(Index Axis::*which) const;
  /// The same, where there are two axes.
  Pair pair(Index Axis::*which) const { return {axes_.at(0).*which, axes_.at(1).*which}; }
  Windows in_two_axes() const {
    return {pair(&Axis::kernel), pair(&Axis::stride), pair(&Axis::padding), pair(&Axis::dilation)};
  }
  Index pixels() const { return element_count(sizes(&Axis::pixels)); }
  Index positions() const { return element_count(sizes(&Axis::positions)); }
  Index taps() const { return element_count(sizes(&Axis::kernel)); }

  /// The pixel under a tap of the window at `position`, or `outside`.
  Index pixel(Index position, Index tap) const;
  /// The position at which `tap` lies on `pixel`, or `outside`.
  Index position(Index pixel, Index tap) const;
  /// How many taps of a window without dilation lie on the image, or on its padding too.
  Index taps_inside(Index position, bool counts_padding) const;

 private:
  std::vector<Axis> axes_;
};

/// The axes that an operator slides along: the digit in a name such as "conv3d".
std::size_t sliding_axes(const Operator& op);

/// An attribute's value for each of those axes, or `fallback` where it is absent or null.
Shape per_axis(const Node& node, const std::string& attribute, const Shape& fallback);

/// The operator for two axes, as a primitive for one or three.
Operator with_axes(Operator op, std::size_t axes);

}  // namespace consistency::ops
