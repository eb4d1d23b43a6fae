#pragma once

#include <cmath>
#include <vector>

#include <algorithm>
#include "libconsistency/core/vectorised.hpp"
#include "ops/deform_conv2d/op.hpp"

namespace consistency::ops::deform_conv2d {

/// Where one offset group samples one image. It works on a copy of each plane with zeros around it,
/// so that a sample is four loads wherever it falls, and no branch depends on the offsets.
template <class A>
class Samples {
 public:
  explicit Samples(const Geometry& g)
      : size_(g.images.size), clamps_(g.clamps), positions_(g.positions()) {
    for (Index i = 0; i < g.taps() * g.positions(); ++i) {
      const Index tap = i / g.positions();
      const Index position = i % g.positions();
      const Index row = position / g.output.w * g.stride.h + tap / g.kernel.w * g.dilation.h;
      const Index column = position % g.output.w * g.stride.w + tap % g.kernel.w * g.dilation.w;
      down_.unmoved.push_back(static_cast<A>(row - g.padding.h));
      across_.unmoved.push_back(static_cast<A>(column - g.padding.w));
    }
    down_.resize();
    across_.resize();
    // A sample that misses the image reads the last two rows, or the last two columns.
    plane_.resize((size_.h + 3) * width());
    plane_grad_.resize(plane_.size());
  }

  /// One for each tap and position.
  Index count() const { return std::ssize(down_.unmoved); }

  /// `offsets` has a map of moves down, then one of moves across, for each tap.
  void move_by(const A* offsets) {
    for (Index first = 0; first < count(); first += positions_, offsets += 2 * positions_) {
      std::copy_n(offsets, positions_, &down_.moves[first]);
      std::copy_n(offsets + positions_, positions_, &across_.moves[first]);
    }
    vectorised([this] {
      down_.locate(size_.h, clamps_);
      across_.locate(size_.w, clamps_);
    });
  }

  void load(const A* plane) {
    for (Index y = 0; y < size_.h; ++y)
      std::copy_n(plane + y * size_.w, size_.w, &plane_[(y + 1) * width() + 1]);
  }

  A value(Index i) const { return combine(i, down_.weights(i), across_.weights(i)); }
  A slope_down(Index i) const { return combine(i, down_.slopes(i), across_.weights(i)); }
  A slope_across(Index i) const { return combine(i, down_.weights(i), across_.slopes(i)); }

  /// The transpose of `value`: adds each sample's amount to the gradient of its plane.
  void spread(const A* amounts, A* plane_grad) {
    for (Index i = 0; i < count(); ++i) {
      const Two y = down_.weights(i), x = across_.weights(i);
      const A amount = amounts[i];
      A* const corner = &plane_grad_[place(i)];
      corner[0] += y.low * x.low * amount;
      corner[1] += y.low * x.high * amount;
      corner[width()] += y.high * x.low * amount;
      corner[width() + 1] += y.high * x.high * amount;
    }

    for (Index y = 0; y < size_.h; ++y) {
      for (Index x = 0; x < size_.w; ++x)
        plane_grad[y * size_.w + x] += plane_grad_[(y + 1) * width() + x + 1];
    }
    std::ranges::fill(plane_grad_, 0);
  }

 private:
  struct Two {
    A low, high;
  };

  struct Axis {
    std::vector<A> unmoved, moves, low_weights, high_weights, steepness;
    std::vector<std::int32_t> pixels;  ///< The first of two, in the padded plane.

    void resize() {
      for (auto* values : {&moves, &low_weights, &high_weights, &steepness})
        values->resize(unmoved.size());
      pixels.resize(unmoved.size());
    }

    void locate(Index size, bool clamps) {
      const auto end = static_cast<A>(size);
      const auto outside = static_cast<std::int32_t>(size);
      const A start = clamps ? 0 : -1;
      const A held_from = clamps ? end - 1 : end;
      const std::size_t count = unmoved.size();
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) {
        const A wanted = unmoved[i] + moves[i];
        const A coordinate = wanted >= start && wanted < end ? std::min(wanted, held_from) : end;
        const A floor = std::floor(coordinate);
        pixels[i] = std::min(static_cast<std::int32_t>(floor), outside) + 1;
        low_weights[i] = floor + 1 - coordinate;
        high_weights[i] = coordinate - floor;
        steepness[i] = coordinate < held_from ? 1 : 0;
      }
    }

    Two weights(Index i) const { return {low_weights[i], high_weights[i]}; }
    Two slopes(Index i) const { return {-steepness[i], steepness[i]}; }
  };

  Index width() const { return size_.w + 3; }
  Index place(Index i) const { return down_.pixels[i] * width() + across_.pixels[i]; }

  A combine(Index i, Two y, Two x) const {
    const A* const corner = &plane_[place(i)];
    return y.low * x.low * corner[0] + y.low * x.high * corner[1] +
           y.high * x.low * corner[width()] + y.high * x.high * corner[width() + 1];
  }

  Pair size_;
  bool clamps_;
  Index positions_;
  Axis down_, across_;
  std::vector<A> plane_, plane_grad_;
};

}  // namespace consistency::ops::deform_conv2d
