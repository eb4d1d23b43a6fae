#pragma once

#include "ops/common/windows.hpp"

namespace consistency::ops::conv {

namespace port {
enum : int { data, weight, bias };
}

/// A convolution takes "images" to "maps". A transposed one goes the other way with the same
/// weight, so the two swap their forward pass and their data gradient.
struct Geometry {
  bool is_transposed;
  Windows windows;
  Index count, groups;
  Index channels;  ///< Of an image.
  Index filters;   ///< One for each map.
  Pair image, map;

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Geometry(const Node& node);

  constexpr Index group_channels() const { return channels / groups; }
  constexpr Index group_filters() const { return filters / groups; }
  /// The length of one filter.
  constexpr Index depth() const { return group_channels() * windows.taps(); }
  constexpr Index image_plane(Index n, Index channel) const {
    return (n * channels + channel) * image.area();
  }
  constexpr Index map_plane(Index n, Index filter) const {
    return (n * filters + filter) * map.area();
  }
  constexpr Index pixel(Index position, Index tap) const {
    return windows.pixel(image, map, position, tap);
  }
  constexpr Index position(Index pixel, Index tap) const {
    return windows.position(image, map, pixel, tap);
  }

  constexpr Index output_channels() const { return is_transposed ? channels : filters; }
  constexpr Pair output_size() const { return is_transposed ? image : map; }
};

}  // namespace consistency::ops::conv
