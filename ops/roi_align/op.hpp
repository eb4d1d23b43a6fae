#pragma once

#include "ops/common/images.hpp"

namespace consistency::ops::roi_align {

namespace port {
enum : int { data, rois };
}

/// A row of `rois` is (image, x1, y1, x2, y2).
inline constexpr Index roi_length = 5;

/// The sizes and attributes of one roi_align node.
struct Geometry {
  Images images;
  Index boxes;
  Pair bins;
  double scale;
  Index sampling_ratio;  ///< Samples along each axis of a bin; adaptive unless positive.
  bool aligned;

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Geometry(const Node& node);

  constexpr Index output_elements() const { return boxes * images.channels * bins.area(); }
};

}  // namespace consistency::ops::roi_align
