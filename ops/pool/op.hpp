#pragma once

#include <algorithm>

#include "ops/common/sliding.hpp"
#include "ops/common/windows.hpp"

namespace consistency::ops::pool {

/// Along any number of axes. Throws OperandError.
Sliding windows_of(const Node& node);

/// For the kernels, along two.
struct Geometry {
  Images images;
  Windows windows;
  Pair output;
  bool counts_padding = false;

  /// Throws OperandError.
  explicit Geometry(const Node& node);

  constexpr Index planes() const { return images.count * images.channels; }
  constexpr Index pixel(Index position, Index tap) const {
    return windows.pixel(images.size, output, position, tap);
  }
  constexpr Index position(Index pixel, Index tap) const {
    return windows.position(images.size, output, pixel, tap);
  }

  /// What an average divides by. The part of a window past the padding never counts.
  constexpr Index divisor(Index position) const {
    const Pair start = windows.reach(output, position, 0);
    const Pair margin = counts_padding ? windows.padding : Pair{};
    return (std::min(start.h + windows.kernel.h, images.size.h + margin.h) -
            std::max(start.h, -margin.h)) *
           (std::min(start.w + windows.kernel.w, images.size.w + margin.w) -
            std::max(start.w, -margin.w));
  }
};

}  // namespace consistency::ops::pool
