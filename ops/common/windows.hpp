#pragma once

#include "ops/common/images.hpp"

namespace consistency::ops {

/// A window that slides over an image, as in convolution and pooling.
struct Windows {
  static constexpr Index outside = -1;

  Pair kernel, stride, padding, dilation;

  constexpr Index taps() const { return kernel.area(); }

  /// Where a tap of the window at `position` lies, perhaps off the image.
  constexpr Pair reach(Pair positions, Index position, Index tap) const {
    return {position / positions.w * stride.h - padding.h + tap / kernel.w * dilation.h,
            position % positions.w * stride.w - padding.w + tap % kernel.w * dilation.w};
  }

  /// The offset in its plane of the pixel that `reach` gives, or `outside`.
  constexpr Index pixel(Pair image, Pair positions, Index position, Index tap) const {
    const Pair at = reach(positions, position, tap);
    return at.h >= 0 && at.h < image.h && at.w >= 0 && at.w < image.w ? at.h * image.w + at.w
                                                                      : outside;
  }

  /// The position at which `tap` lies on `pixel`, or `outside`.
  constexpr Index position(Pair image, Pair positions, Index pixel, Index tap) const {
    const Index down = pixel / image.w + padding.h - tap / kernel.w * dilation.h;
    const Index across = pixel % image.w + padding.w - tap % kernel.w * dilation.w;
    if (down < 0 || across < 0 || down % stride.h != 0 || across % stride.w != 0) return outside;
    const Pair at{down / stride.h, across / stride.w};
    return at.h < positions.h && at.w < positions.w ? at.h * positions.w + at.w : outside;
  }
};

}  // namespace consistency::ops
