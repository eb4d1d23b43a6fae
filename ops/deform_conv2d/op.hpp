#pragma once

#include "ops/common/images.hpp"

namespace consistency::ops::deform_conv2d {

namespace port {
enum : int { data, offset, weight, bias, mask };
}

/// Offset channel 2t moves tap t of an offset group down, and channel 2t + 1 moves it right.
struct Geometry {
  Images images;
  Index filters;
  Index groups;
  Index offset_groups;
  Pair kernel, stride, padding, dilation, output;
  bool clamps;

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Geometry(const Node& node);

  constexpr Index taps() const { return kernel.area(); }
  constexpr Index positions() const { return output.area(); }
  constexpr Index group_channels() const { return images.channels / groups; }
  constexpr Index group_filters() const { return filters / groups; }
  constexpr Index offset_group_channels() const { return images.channels / offset_groups; }
  /// The length of one filter.
  constexpr Index depth() const { return group_channels() * taps(); }
};

}  // namespace consistency::ops::deform_conv2d
