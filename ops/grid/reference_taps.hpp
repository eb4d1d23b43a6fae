#pragma once

#include "ops/common/taps.hpp"
#include "ops/grid/op.hpp"

namespace consistency::ops::grid {

/// From one grid coordinate to the pixels that it samples, for the references.
template <class N>
struct GridAxis {
  using Taps = reference::Taps<N>;
  using Choice = reference::Choice<N>;
  using Rounding = reference::Rounding;

  const reference::NodeArgs<N>& args;
  const Sampling& s;
  Index size;
  int port;
  Index element;

  N in_pixels(const N& normalised) const {
    const N pixels =
        s.align_corners ? (normalised + 1) / 2 * (size - 1) : ((normalised + 1) * size - 1) / 2;
    if (!(std::abs(pixels.value()) < farthest)) return pixels;
    // cuDNN scales before it shifts, which rounds at the image's size even near its first pixel.
    return pixels + error_of(without_error(normalised) *
                             (args.whole(s.align_corners ? size - 1 : size) / 2));
  }

  /// With the rate at which the position in pixels moves along the grid coordinate.
  std::pair<Taps, N> taps(N position) const {
    N rate = args.whole(s.align_corners ? size - 1 : size) / 2;
    if (std::isnan(position.value())) return {{}, args.zero};
    position = at_most(at_least(position, args.whole(-farthest), border()), args.whole(farthest),
                       border());
    if (s.mode == Mode::bilinear) {
      position = s.padding == Padding::zeros ? either_side_of_border(args, position, -1, size)
                                             : either_side_of_border(args, position, 0, size - 1);
    }
    if (s.mode != Mode::bicubic && s.padding == Padding::reflection) reflect(position, rate);
    if (s.mode != Mode::bicubic && s.padding != Padding::zeros) clip(position, rate);

    Taps taps = s.mode == Mode::bicubic ? cubic(position)
                : s.mode == Mode::nearest
                    ? nearest(position)
                    : linear_taps(args, position, size, reference::Edge::fade, pixel_edge());
    return {std::move(taps), rate};
  }

  reference::BranchSite border() const {
    return {"the sample", "the image's border", port, element};
  }
  reference::BranchSite pixel_edge() const { return {"the sample", "a pixel edge", port, element}; }

  void reflect(N& position, N& rate) const {
    const Index span = s.align_corners ? size - 1 : size;
    if (span == 0) return;
    const N edge = args.constant(s.align_corners ? 0 : -0.5);
    const N inside = position - edge;
    const Choice folds = whole_number(inside / span, Rounding::down, -2 * farthest, 2 * farthest,
                                      {"the sample", "a fold of the reflection", port, element});
    position = folds.select([&](Index fold) {
      return (fold % 2 == 0 ? inside - fold * span : (fold + 1) * span - inside) + edge;
    });
    rate = folds.select([&](Index fold) { return fold % 2 == 0 ? rate : -rate; });
  }

  void clip(N& position, N& rate) const {
    const N last = args.whole(size - 1);
    const Choice past_first = is_less(args.zero, position, border());
    const Choice before_last = is_less(position, last, border());
    position = past_first.pick(before_last.pick(position, last), args.zero);
    rate = past_first.pick(before_last.pick(rate, args.zero), args.zero);
  }

  Taps nearest(const N& position) const {
    const Choice pixel = whole_number(position, Rounding::nearest, -1, size,
                                      {"the sample", "the midpoint of two pixels", port, element});
    Taps taps;
    for (Index i = std::max<Index>(pixel.lowest, 0); i <= pixel.highest && i < size; ++i) {
      taps.push_back({i, pixel.indicator(i, args.zero), args.zero});
    }
    return taps;
  }

  Taps cubic(const N& position) const {
    const Choice cell = whole_number(position, Rounding::down, -farthest, farthest, pixel_edge());
    Taps taps;
    // Past this many, every pixel has come up, and each weight is undecidable anyway.
    const bool is_anywhere = cell.highest > cell.lowest + 2 * size;
    const Index first = is_anywhere ? 0 : cell.lowest - 1;
    const Index last = is_anywhere ? size - 1 : cell.highest + 2;
    for (Index i = first; i <= last; ++i) {
      const std::optional<Index> pixel = padded(i);
      if (!pixel) continue;
      taps.push_back(
          {*pixel, cell.select([&](Index low) { return cubic_weight(position - low, i - low); }),
           cell.select([&](Index low) { return cubic_slope(position - low, i - low); })});
    }
    return taps;
  }

  static N distance(const N& fraction, Index step) {
    return step > 0 ? step - fraction : fraction - step;
  }

  /// Keys' kernel, for the pixel `step` after the one below the sample.
  N cubic_weight(const N& fraction, Index step) const {
    const N a = args.constant(cubic_sharpness);
    const N d = distance(fraction, step);
    if (step == 0 || step == 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    if (step == -1 || step == 2) return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
    return args.zero;
  }

  N cubic_slope(const N& fraction, Index step) const {
    if (step < -1 || step > 2) return args.zero;
    const N a = args.constant(cubic_sharpness);
    const N d = distance(fraction, step);
    const N outward = step == 0 || step == 1 ? (3 * (a + 2) * d - 2 * (a + 3)) * d
                                             : (3 * a * d - 10 * a) * d + 8 * a;
    return step > 0 ? -outward : outward;
  }

  /// The pixel that stands for place `i` of the padded image.
  std::optional<Index> padded(Index i) const {
    if (i >= 0 && i < size) return i;
    if (s.padding == Padding::zeros) return {};
    if (s.padding == Padding::border || size == 1) return i < 0 ? 0 : size - 1;
    const Index period = s.align_corners ? 2 * (size - 1) : 2 * size;
    const Index phase = (i % period + period) % period;
    if (phase < size) return phase;
    return s.align_corners ? period - phase : period - 1 - phase;
  }
};

}  // namespace consistency::ops::grid
