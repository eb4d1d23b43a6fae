#include "ops/common/taps.hpp"
#include "ops/deform_conv2d/op.hpp"

namespace consistency::ops::deform_conv2d {
namespace {

using namespace reference;

/// A "column" is one channel's sample for one tap and output position. Tensor-core kernels keep
/// the columns and their gradients in the storage type.
template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};
  const Reader<N>& data = args.inputs[port::data];
  const Reader<N>& offset = args.inputs[port::offset];
  const Reader<N>& weight = args.inputs[port::weight];
  const Reader<N>& bias = args.inputs[port::bias];
  const Reader<N>& mask = args.inputs[port::mask];

  void forward() {
    for (Index group = 0; group < g.groups; ++group) {
      const Index first_filter = group * g.group_filters();
      args.contract(
          args.results[0], {g.images.count * g.positions(), g.group_filters(), g.depth()},
          [&](Index place, Index k) { return column(group, k, place); },
          [&](Index filter, Index k) { return weight[(first_filter + filter) * g.depth() + k]; },
          [&](Index place, Index filter) { return output_index(first_filter + filter, place); },
          [&](Index /*place*/, Index filter, Sum<N>& sum) {
            if (bias) sum += bias[first_filter + filter];
          });
    }
  }

  void backward() {
    if (args.input_grads[port::data]) data_gradient();
    if (args.input_grads[port::offset] || args.input_grads[port::mask]) sampling_gradients();
    if (args.input_grads[port::weight]) weight_gradient();
    if (args.input_grads[port::bias]) bias_gradient();
  }

  void data_gradient() {
    args.scatter(args.input_grads[port::data], g.images.count * g.images.channels,
                 g.images.size.area(), [&](Index plane, Scatter<N>& pixels) {
                   const Index image = plane / g.images.channels;
                   const Index channel = plane % g.images.channels;
                   for (Index i = 0; i < g.taps() * g.positions(); ++i) {
                     const Sample at{image, channel / g.offset_group_channels(), i / g.positions(),
                                     i % g.positions()};
                     point(at).spread(pixels, masked(column_gradient(at, channel), at));
                   }
                 });
  }

  void sampling_gradients() {
    const Writer<N>& offset_grad = args.input_grads[port::offset];
    const Writer<N>& mask_grad = args.input_grads[port::mask];
    const auto sample = [&](Index i) {
      const Index map = i / g.positions();
      return Sample{map / g.taps() / g.offset_groups, map / g.taps() % g.offset_groups,
                    map % g.taps(), i % g.positions()};
    };
    const auto is_wanted = [&](Index i) {
      return mask_grad.wants(i) ||
             offset_grad.wants_any(offset_index(sample(i), 0), 2, g.positions());
    };
    args.slices(
        g.images.count * g.offset_groups * g.taps() * g.positions(), is_wanted, [&](Index i) {
          const Sample at = sample(i);
          const Point<N> sampled = point(at);
          Sum<N> down = args.sum(), across = down, of_mask = down;
          for (Index c = 0; c < g.offset_group_channels(); ++c) {
            const Index channel = at.offset_group * g.offset_group_channels() + c;
            const Index plane = g.images.plane(at.image, channel);
            const N incoming = column_gradient(at, channel);
            // Some kernels mask the slope first, which may overflow or underflow on its own.
            const auto term = [&](const N& slope) {
              const N whole = assuming_finite(masked(incoming, at) * slope, masked(slope, at));
              if (!mask || !std::isfinite(whole.value())) return whole;
              const N first = masked(without_error(slope), at);
              return whole + error_of(first) * without_error(incoming);
            };
            down += term(sampled.slope_y(data, plane));
            across += term(sampled.slope_x(data, plane));
            if (mask_grad) of_mask += incoming * sampled.value(data, plane);
          }
          if (offset_grad) offset_grad.set(offset_index(at, 0), down);
          if (offset_grad) offset_grad.set(offset_index(at, 1), across);
          if (mask_grad) mask_grad.set(mask_index(at), of_mask);
        });
  }

  void weight_gradient() {
    for (Index group = 0; group < g.groups; ++group) {
      const Index first_filter = group * g.group_filters();
      args.contract(
          args.input_grads[port::weight],
          {g.depth(), g.group_filters(), g.images.count * g.positions()},
          [&](Index k, Index place) { return column(group, k, place); },
          Factor<N>(g.positions(),
                    [&](Index filter, Index image) {
                      return run_of(args.result_grads[0],
                                    output_index(first_filter + filter, image * g.positions()));
                    }),
          [&](Index k, Index filter) { return (first_filter + filter) * g.depth() + k; });
    }
  }

  void bias_gradient() {
    args.reduce(args.input_grads[port::bias], g.filters, [&](Index filter) {
      Sum<N> sum = args.sum();
      for (Index place = 0; place < g.images.count * g.positions(); ++place) {
        sum += output_grad(filter, place);
      }
      return sum;
    });
  }

  struct Sample {
    Index image, offset_group, tap, position;
  };

  Index mask_index(const Sample& at) const {
    return ((at.image * g.offset_groups + at.offset_group) * g.taps() + at.tap) * g.positions() +
           at.position;
  }

  Index offset_index(const Sample& at, int axis) const {
    return 2 * (mask_index(at) - at.position) + axis * g.positions() + at.position;
  }

  /// `place` runs over the positions of every image.
  Index output_index(Index filter, Index place) const {
    return (place / g.positions() * g.filters + filter) * g.positions() + place % g.positions();
  }

  N output_grad(Index filter, Index place) const {
    return args.result_grads[0][output_index(filter, place)];
  }

  N masked(const N& value, const Sample& at) const {
    return mask ? value * mask[mask_index(at)] : value;
  }

  Point<N> point(const Sample& at) const {
    const auto taps = [&](int axis, Index unmoved, Index size) {
      const Index element = offset_index(at, axis);
      const N moved = unmoved + offset[element];
      return linear_taps(args, g.clamps ? moved : either_side_of_border(args, moved, -1, size),
                         size, g.clamps ? Edge::cut : Edge::fade,
                         {"the sample", "a pixel edge", port::offset, element});
    };
    const Index row = at.position / g.output.w * g.stride.h + at.tap / g.kernel.w * g.dilation.h;
    const Index col = at.position % g.output.w * g.stride.w + at.tap % g.kernel.w * g.dilation.w;
    return {taps(0, row - g.padding.h, g.images.size.h),
            taps(1, col - g.padding.w, g.images.size.w), g.images.size.w};
  }

  /// Entry `k` of what a group's filters see at `place`.
  N column(Index group, Index k, Index place) const {
    const Index channel = group * g.group_channels() + k / g.taps();
    const Sample at{place / g.positions(), channel / g.offset_group_channels(), k % g.taps(),
                    place % g.positions()};
    return args.stored(masked(point(at).value(data, g.images.plane(at.image, channel)), at));
  }

  N column_gradient(const Sample& at, Index channel) const {
    const Index first_filter = channel / g.group_channels() * g.group_filters();
    const Index k = channel % g.group_channels() * g.taps() + at.tap;
    const Index first_output = (at.image * g.filters * g.positions()) + at.position;
    Sum<N> sum = args.sum_of_products();
    for (Index filter = first_filter; filter < first_filter + g.group_filters(); ++filter) {
      sum.add_product(weight[filter * g.depth() + k],
                      args.result_grads[0][first_output + filter * g.positions()]);
    }
    return args.stored(sum.total());
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("deform_conv2d"); }

}  // namespace consistency::ops::deform_conv2d
