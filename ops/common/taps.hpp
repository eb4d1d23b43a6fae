#pragma once

#include <boost/container/small_vector.hpp>

#include "libconsistency/eval/definitions.hpp"

// Interpolation for the references: along each axis, a weight for each nearby pixel.
namespace consistency::reference {

/// One pixel that interpolation reads along an axis, with its weight.
template <class N>
struct Tap {
  Index pixel;
  N weight;
  N slope;  ///< The weight's derivative with respect to the coordinate.
};

template <class N>
using Taps = boost::container::small_vector<Tap<N>, 4>;

/// What linear interpolation does within one pixel of the image's edge.
enum class Edge {
  fade,    ///< It fades to the zeros outside.
  cut,     ///< It is zero before the first pixel, and holds the last pixel's value after that one.
  extend,  ///< It holds the nearest pixel's value on both sides.
};

/// One pixel's part in linear interpolation, where `low` is the pixel at or before the coordinate.
template <class N>
struct Neighbour {
  const N& coordinate;
  Index size;
  Edge edge;
  Index pixel;

  bool is_held(Index low) const { return edge != Edge::fade && (low < 0 || low == size - 1); }
  bool is_used(Index low) const {
    return (pixel == low || pixel == low + 1) && !(edge == Edge::cut && low < 0);
  }

  N whole(Index value) const { return whole_like(coordinate, value); }

  N weight(Index low) const {
    if (!is_used(low)) return whole(0);
    // A kernel may weight the held pixel twice, with weights that add up to one.
    if (is_held(low)) return inexact(whole(1));
    if (pixel == low) return 1 - (coordinate - pixel);
    // Edge::cut is MXNet's rule, so it rounds as MXNet's formula does.
    return edge == Edge::cut ? coordinate + 1 - pixel : 1 - (pixel - coordinate);
  }

  N slope(Index low) const {
    if (!is_used(low)) return whole(0);
    // A kernel may subtract the held pixel from itself, in a sum with other terms.
    if (is_held(low)) return inexact(whole(1)) - 1;
    return whole(pixel == low ? -1 : 1);
  }
};

/// Exactly on an outer border, `low` or `high`, libraries differ on which side's slope they take. A
/// slight error in the coordinate makes that an ambiguity like any other.
template <class N>
N either_side_of_border(const NodeArgs<N>& args, const N& coordinate, Index low, Index high) {
  const bool is_on_it = coordinate.value() == static_cast<double>(low) ||
                        coordinate.value() == static_cast<double>(high);
  if (!is_on_it || args.input_grads.empty() || !args.allows(Freedom::border_slope))
    return coordinate;
  const double roundoff = format_of(args.arithmetic.accumulate).unit_roundoff();
  return coordinate.off_by(roundoff * static_cast<double>(high + 1) / 64);
}

/// Linear interpolation at `coordinate`, on an axis of `size` pixels.
template <class N>
Taps<N> linear_taps(const NodeArgs<N>& args, const N& coordinate, Index size, Edge edge,
                    const BranchSite& site) {
  const Choice<N> cell = whole_number(coordinate, Rounding::down, edge == Edge::extend ? -1 : -2,
                                      edge == Edge::extend ? size - 1 : size, site);
  if (const Index low = cell.taken; cell.lowest == cell.highest && low >= 0 && low < size - 1) {
    const Neighbour<N> before{coordinate, size, edge, low}, after{coordinate, size, edge, low + 1};
    return {{low, before.weight(low), args.whole(-1)}, {low + 1, after.weight(low), args.whole(1)}};
  }
  if (cell.highest > cell.lowest + 2 && args.ends_screen()) return {};
  Taps<N> taps;
  for (Index pixel = std::max<Index>(cell.lowest, 0); pixel <= cell.highest + 1 && pixel < size;
       ++pixel) {
    const Neighbour<N> own{coordinate, size, edge, pixel};
    if (cell.lowest == cell.highest && !own.is_used(cell.taken)) continue;
    taps.push_back({pixel, cell.select([&](Index low) { return own.weight(low); }),
                    cell.select([&](Index low) { return own.slope(low); })});
  }
  // Where the edge pixel's value is held, kernels still read a second pixel with weight zero. That
  // gives NaN if the pixel is infinite.
  if (edge == Edge::extend && cell.lowest < 0)
    taps.push_back({std::min<Index>(1, size - 1), args.zero, args.zero});
  if (edge != Edge::fade && cell.lowest < size && cell.highest >= size - 1)
    taps.push_back({size - 1, args.zero, args.zero});
  return taps;
}

/// A point of an image, as the taps of its two axes. It owns them, unless `Axis` is a reference.
template <class N, class Axis = Taps<N>>
struct Point {  // NOLINT(bugprone-exception-escape): moving a small_vector may allocate
  Axis y;
  Axis x;
  Index row_stride;

  /// Calls `visit(place, row_tap, column_tap)` for each pixel that the point draws on.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Tap<N>& row : y) {
      for (const Tap<N>& column : x) visit(row.pixel * row_stride + column.pixel, row, column);
    }
  }

  /// On the plane that begins at element `plane` of `data`.
  N value(const Reader<N>& data, Index plane) const {
    return combine(data, plane, &Tap<N>::weight, &Tap<N>::weight);
  }
  /// Adds the point's `value` on successive planes, `stride` apart, to `sums`. The weights are
  /// computed once.
  void add_values(const Reader<N>& data, Index plane, Index stride, std::span<Sum<N>> sums) const {
    boost::container::small_vector<std::pair<Index, N>, 4> weights;
    for_each([&](Index place, const Tap<N>& row, const Tap<N>& column) {
      weights.emplace_back(place, row.weight * column.weight);
    });
    for (Sum<N>& sum : sums) {
      Sum<N> value(*data.zero);
      for (const auto& [place, weight] : weights) value += weight * data[plane + place];
      sum += value.total();
      plane += stride;
    }
  }
  N slope_y(const Reader<N>& data, Index plane) const {
    return combine(data, plane, &Tap<N>::slope, &Tap<N>::weight);
  }
  N slope_x(const Reader<N>& data, Index plane) const {
    return combine(data, plane, &Tap<N>::weight, &Tap<N>::slope);
  }

  /// The size of the largest pixel that it draws on.
  double largest_pixel(const Reader<N>& data, Index plane) const {
    double largest = 0;
    for_each([&](Index place, const Tap<N>& /*row*/, const Tap<N>& /*column*/) {
      largest = std::max(largest, std::abs(static_cast<double>(data[plane + place].value())));
    });
    return largest;
  }

  /// The transpose of `value`.
  void spread(Scatter<N>& plane, const N& amount) const {
    for_each([&](Index place, const Tap<N>& row, const Tap<N>& column) {
      plane.add(place, row.weight * column.weight * amount);
    });
  }

 private:
  N combine(const Reader<N>& data, Index plane, N Tap<N>::*of_row, N Tap<N>::*of_column) const {
    Sum<N> sum(*data.zero);
    for_each([&](Index place, const Tap<N>& row, const Tap<N>& column) {
      sum += row.*of_row * column.*of_column * data[plane + place];
    });
    return sum.total();
  }
};

}  // namespace consistency::reference
