#pragma once

#include "ops/common/sliding.hpp"

namespace consistency::ops::conv {

/// The sizes of a convolution along any number of axes, for its reference. As in Geometry, it takes
/// images to maps, and a transposed one goes the other way.
struct Layers {
  bool is_transposed;
  Sliding windows;
  Index count, groups;
  Index channels;  ///< Of an image.
  Index filters;   ///< One for each map.
  Index taps, image_size, map_size;

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Layers(const Node& node);

  Index group_channels() const { return channels / groups; }
  Index group_filters() const { return filters / groups; }
  /// The length of one filter.
  Index depth() const { return group_channels() * taps; }
  Index image_plane(Index n, Index channel) const { return (n * channels + channel) * image_size; }
  Index map_plane(Index n, Index filter) const { return (n * filters + filter) * map_size; }
  Index output_channels() const { return is_transposed ? channels : filters; }
};

}  // namespace consistency::ops::conv
