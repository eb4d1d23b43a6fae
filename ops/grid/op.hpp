#pragma once

#include "ops/common/images.hpp"

// affine_grid, grid_sample, and spatial_transformer, which is one after the other.
// A grid point is (x, y), with the image spanning -1 to 1.
namespace consistency::ops::grid {

namespace port {
enum : int { data = 0, grid = 1, transformer_theta = 1, affine_theta = 0 };
}

/// The sizes of the grid that affine_grid or spatial_transformer makes.
struct Affine {
  Index count;
  Pair size;
  bool align_corners;

  constexpr Index points() const { return count * size.area(); }
};

enum class Mode { bilinear, nearest, bicubic };
enum class Padding { zeros, border, reflection };

struct Sampling {
  Images images;
  Pair output;
  Mode mode;
  Padding padding;
  bool align_corners;

  constexpr Index points() const { return images.count * output.area(); }
  constexpr Index output_index(Index point, Index channel) const {
    return (point / output.area() * images.channels + channel) * output.area() +
           point % output.area();
  }
};

/// A pixel coordinate is clamped to this, so that its floor fits an integer.
inline constexpr Index farthest = Index{1} << 40;

/// The free parameter of bicubic convolution, as PyTorch and OpenCV set it.
inline constexpr double cubic_sharpness = -0.75;

/// For a node of affine_grid or spatial_transformer. Throws OperandError.
Affine affine_of(const Node& node);
/// For a node of grid_sample or spatial_transformer. Throws OperandError.
Sampling sampling_of(const Node& node);

}  // namespace consistency::ops::grid
