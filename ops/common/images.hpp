#pragma once

#include "libconsistency/graph/node.hpp"

namespace consistency::ops {

/// The sizes of an [N, C, H, W] input.
struct Images {
  Index count;
  Index channels;
  Pair size;

  /// Throws OperandError for another rank, or for images without a pixel.
  Images(const Node& node, int port) {
    const Shape& shape = node.shape_of_rank(port, 4);
    if (shape[2] == 0 || shape[3] == 0)
      node.reject(port, "its height and width must be at least 1");
    count = shape[0];
    channels = shape[1];
    size = {shape[2], shape[3]};
  }

  constexpr Index elements() const { return count * channels * size.area(); }
  /// Where one channel of one image begins.
  constexpr Index plane(Index image, Index channel) const {
    return (image * channels + channel) * size.area();
  }
};

}  // namespace consistency::ops
