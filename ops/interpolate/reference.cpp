#include "ops/common/taps.hpp"
#include "ops/interpolate/op.hpp"

namespace consistency::ops::interpolate {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};
  const std::vector<Taps<N>> rows = taps_along(g.images.size.h, g.output.h);
  const std::vector<Taps<N>> columns = taps_along(g.images.size.w, g.output.w);

  Taps<N> taps_at(Index i, Index from, Index to) const {
    const BranchSite site{"the sample", "a pixel edge"};
    if (g.is_nearest) {
      const N coordinate = from % to == 0 ? args.whole(from / to * i) : args.whole(from * i) / to;
      const Choice<N> pixel = whole_number(coordinate, Rounding::down, 0, from - 1, site);
      Taps<N> taps;
      for (const Index outcome : pixel.outcomes())
        taps.push_back({outcome, pixel.indicator(outcome, args.zero), args.zero});
      return taps;
    }
    const N half = args.constant(0.5);
    if (from == to) {
      // The second tap, of weight zero, is the next pixel in some kernels and this one in others.
      return {{i, args.whole(1), args.zero},
              {i, args.zero, args.zero},
              {std::min(i + 1, from - 1), args.zero, args.zero}};
    }
    if (!g.align_corners)
      return linear_taps(args, args.whole(from) / to * (i + half) - half, from, Edge::extend, site);
    return linear_taps(args, to == 1 ? args.zero : args.whole(from - 1) / (to - 1) * i, from,
                       Edge::extend, site);
  }

  std::vector<Taps<N>> taps_along(Index from, Index to) const {
    std::vector<Taps<N>> all;
    for (Index i = 0; i < to; ++i) all.push_back(taps_at(i, from, to));
    return all;
  }

  Point<N> point(Index i) const {
    return {rows[i / g.output.w % g.output.h], columns[i % g.output.w], g.images.size.w};
  }

  void forward() {
    args.fill(args.results[0], g.planes() * g.output.area(), [&](Index i) {
      return point(i).value(args.inputs[0], i / g.output.area() * g.images.size.area());
    });
  }

  void backward() {
    args.scatter(args.input_grads[0], g.planes(), g.images.size.area(),
                 [&](Index plane, Scatter<N>& pixels) {
                   for (Index i = plane * g.output.area(); i < (plane + 1) * g.output.area(); ++i)
                     point(i).spread(pixels, args.result_grads[0][i]);
                 });
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("interpolate"); }

}  // namespace consistency::ops::interpolate
