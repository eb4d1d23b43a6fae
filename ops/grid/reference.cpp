#include "ops/grid/reference_taps.hpp"

namespace consistency::ops::grid {
namespace {

using namespace reference;

template <class N>
using GridPoint = std::array<N, 2>;

template <class N>
struct AffineMap {
  NodeArgs<N>& args;
  Affine affine;
  const Reader<N>& theta;

  std::vector<N> xs = coordinates(affine.size.w);
  std::vector<N> ys = coordinates(affine.size.h);

  std::vector<N> coordinates(Index count) const {
    if (count == 1) return {args.zero};
    const N last = affine.align_corners ? args.whole(1) : args.whole(count - 1) / count;
    std::vector<N> all;
    for (Index i = 0; i < count; ++i) all.push_back(spaced(-last, last, count, i));
    return all;
  }

  /// (x, y, 1) before the map.
  std::array<N, 3> base(Index position) const {
    return {xs[position % affine.size.w], ys[position / affine.size.w], args.whole(1)};
  }

  GridPoint<N> operator()(Index point) const {
    const std::array<N, 3> from = base(point % affine.size.area());
    const auto row = [&](Index axis) {
      Sum<N> sum = args.sum();
      for (Index k = 0; k < 3; ++k) {
        sum.add_product(theta[point / affine.size.area() * 6 + axis * 3 + k], from[k]);
      }
      return sum.total();
    };
    return {row(0), row(1)};
  }

  /// `grid_grad(point)` is the gradient of one point.
  template <class GridGrad>
  void backward(const Writer<N>& theta_grad, GridGrad grid_grad) const {
    const auto is_wanted = [&](Index image) { return theta_grad.wants_any(image * 6, 6); };
    args.slices(affine.count, is_wanted, [&](Index image) {
      std::vector sums(6, args.sum());
      for (Index position = 0; position < affine.size.area(); ++position) {
        const GridPoint<N> incoming = grid_grad(image * affine.size.area() + position);
        const std::array<N, 3> from = base(position);
        for (Index i = 0; i < 6; ++i) sums[i].add_product(incoming[i / 3], from[i % 3]);
      }
      for (Index i = 0; i < 6; ++i) theta_grad.set(image * 6 + i, sums[i]);
    });
  }
};

/// Samples `data` at the points that `grid(point)` gives.
template <class N>
struct Sampler {
  NodeArgs<N>& args;
  std::function<GridPoint<N>(Index)> grid;
  bool grid_is_input;
  const Sampling s = sampling_of(args.node);
  const Reader<N>& data = args.inputs[port::data];

  struct Located : Point<N> {  // NOLINT(bugprone-exception-escape): as for Point
    GridPoint<N> rates;
  };

  Located locate(Index point) const {
    const GridPoint<N> at = grid(point);
    const auto axis = [&](int which, Index size) {
      return GridAxis<N>{args, s, size, port::grid,
                         grid_is_input ? 2 * point + which : BranchSite::no_single_element};
    };
    const GridAxis<N> down = axis(1, s.images.size.h);
    const GridAxis<N> across = axis(0, s.images.size.w);
    const N y = down.in_pixels(at[1]);
    const N x = across.in_pixels(at[0]);
    auto [rows, row_rate] = down.taps(y);
    auto [columns, column_rate] = across.taps(x);
    // Kernels differ on a point that is not finite: some give NaN, and some zero.
    if (const N unknown = assuming_finite(assuming_finite(args.zero, y), x);
        !unknown.is_exact() && !args.ends_screen()) {
      for (Index row = 0; row < down.size; ++row) rows.push_back({row, unknown, unknown});
      for (Index column = 0; column < across.size; ++column)
        columns.push_back({column, unknown, unknown});
    }
    return {{std::move(rows), std::move(columns), s.images.size.w}, {column_rate, row_rate}};
  }

  Index plane(Index point, Index channel) const {
    return s.images.plane(point / s.output.area(), channel);
  }

  void forward() const {
    const auto is_wanted = [&](Index point) {
      return args.results[0].wants_any(s.output_index(point, 0), s.images.channels,
                                       s.output.area());
    };
    args.slices(s.points(), is_wanted, [&](Index point) {
      const Located at = locate(point);
      for (Index channel = 0; channel < s.images.channels; ++channel) {
        args.results[0].set(s.output_index(point, channel), at.value(data, plane(point, channel)));
      }
    });
  }

  void data_gradient() const {
    if (!args.input_grads[port::data]) return;
    // The channels of an image share its points.
    constexpr Index most_kept = 1024;
    std::vector<Located> kept;
    kept.reserve(std::min(most_kept, s.output.area()));
    Index first_kept = 0;
    args.scatter(args.input_grads[port::data], s.images.count * s.images.channels,
                 s.images.size.area(), [&](Index plane, Scatter<N>& pixels) {
                   const Index first_point = plane / s.images.channels * s.output.area();
                   if (std::exchange(first_kept, first_point) != first_point) kept.clear();
                   for (Index i = 0; i < s.output.area(); ++i) {
                     const N incoming = args.result_grads[0][plane * s.output.area() + i];
                     if (i == std::ssize(kept) && i < most_kept)
                       kept.push_back(locate(first_point + i));
                     i < most_kept ? kept[i].spread(pixels, incoming)
                                   : locate(first_point + i).spread(pixels, incoming);
                   }
                 });
  }

  /// Kernels may finish each of a cubic's 16 terms before they add, and round it among the
  /// subnormals.
  N with_underflow(const N& total, long double term_sizes) const {
    const double least = format_of(args.arithmetic.accumulate).smallest_normal();
    if (s.mode != Mode::bicubic || term_sizes == 0 || !(std::abs(total.value()) < least))
      return total;
    return total + error_of(inexact(args.exactly(least))) *
                       args.constant(std::sqrt(static_cast<double>(16 * s.images.channels)));
  }

  GridPoint<N> point_gradient(Index point) const {
    if (s.mode == Mode::nearest) return {args.zero, args.zero};
    std::array sums{args.sum(), args.sum()};
    const Located at = locate(point);
    long double term_sizes = 0;
    for (Index channel = 0; channel < s.images.channels; ++channel) {
      const N incoming = args.result_grads[0][s.output_index(point, channel)];
      sums[0] += incoming * at.slope_x(data, plane(point, channel));
      sums[1] += incoming * at.slope_y(data, plane(point, channel));
      // The screen takes no value that is large enough to matter here.
      if constexpr (N::tracks_error && !is_screen<N>)
        term_sizes +=
            (1 + std::abs(incoming.value())) * at.largest_pixel(data, plane(point, channel));
    }
    const auto scaled = [&](int axis) {
      const N gradient = with_underflow(sums[axis].total(), term_sizes) * at.rates[axis];
      // Kernels may scale each pixel's term first, which can overflow where their sum does not.
      const bool may_overflow = 4 * term_sizes * std::abs(at.rates[axis].value()) >
                                format_of(args.arithmetic.accumulate).largest();
      return may_overflow ? assuming_finite(gradient, args.exactly(INFINITY)) : gradient;
    };
    return {scaled(0), scaled(1)};
  }
};

template <class N>
GridPoint<N> point_of(const Reader<N>& grid, Index point) {
  return {grid[2 * point], grid[2 * point + 1]};
}

template <class N, class PointAt>
void set_points(NodeArgs<N>& args, const Writer<N>& grid, Index count, const PointAt& point_at) {
  const auto is_wanted = [&](Index point) { return grid.wants_any(2 * point, 2); };
  args.slices(count, is_wanted, [&](Index point) {
    const GridPoint<N> at = point_at(point);
    for (const int axis : {0, 1}) grid.set(2 * point + axis, at[axis]);
  });
}

template <class N>
struct AffineGrid {
  NodeArgs<N>& args;
  const AffineMap<N> map{args, affine_of(args.node), args.inputs[port::affine_theta]};

  void forward() { set_points(args, args.results[0], map.affine.points(), map); }

  void backward() {
    map.backward(args.input_grads[port::affine_theta],
                 [&](Index point) { return point_of(args.result_grads[0], point); });
  }
};

template <class N>
struct GridSample {
  NodeArgs<N>& args;
  const Sampler<N> sampler{
      args, [this](Index point) { return point_of(args.inputs[port::grid], point); }, true};

  void forward() { sampler.forward(); }

  void backward() {
    sampler.data_gradient();
    const Writer<N>& grid_grad = args.input_grads[port::grid];
    set_points(args, grid_grad, sampler.s.points(),
               [&](Index point) { return sampler.point_gradient(point); });
  }
};

/// The grid stays in the accumulate type. A graph of the two operators allows for storing it.
template <class N>
struct SpatialTransformer {
  NodeArgs<N>& args;
  const AffineMap<N> map{args, affine_of(args.node), args.inputs[port::transformer_theta]};
  const Sampler<N> sampler{args, std::cref(map), false};

  void forward() { sampler.forward(); }

  void backward() {
    sampler.data_gradient();
    const Writer<N>& theta_grad = args.input_grads[port::transformer_theta];
    if (!theta_grad) return;
    map.backward(theta_grad, [&](Index point) { return sampler.point_gradient(point); });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<AffineGrid>("affine_grid");
  definitions.add<GridSample>("grid_sample");
  definitions.add<SpatialTransformer>("spatial_transformer");
}

}  // namespace consistency::ops::grid
