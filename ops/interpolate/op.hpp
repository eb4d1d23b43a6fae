#pragma once

#include "ops/common/images.hpp"

namespace consistency::ops::interpolate {

struct Geometry {
  Images images;
  Pair output;
  bool is_nearest;
  bool align_corners;

  /// Throws OperandError.
  explicit Geometry(const Node& node);

  constexpr Index planes() const { return images.count * images.channels; }
};

}  // namespace consistency::ops::interpolate
