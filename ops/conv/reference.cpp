#include "libconsistency/reference/definitions.hpp"
#include "ops/conv/op.hpp"

namespace consistency::ops::conv {
namespace {

using namespace reference;

template <class N>
struct Reference {
  Scope<N>& scope;
  const Geometry g{scope.node};
  const Reader<N>& data = scope.inputs[port::data];
  const Reader<N>& weight = scope.inputs[port::weight];
  const Index taps = g.windows.taps();

  void forward() {
    if (g.is_transposed) return to_images(data, scope.inputs[port::bias], scope.results[0]);
    to_maps(data, scope.inputs[port::bias], scope.results[0]);
  }

  void backward() {
    const Reader<N>& incoming = scope.result_grads[0];
    if (const Writer<N>& data_grad = scope.input_grads[port::data]) {
      g.is_transposed ? to_maps(incoming, {}, data_grad) : to_images(incoming, {}, data_grad);
    }
    if (scope.input_grads[port::weight]) {
      g.is_transposed ? weight_gradient(incoming, data) : weight_gradient(data, incoming);
    }
    const Index area = g.output_size().area();
    scope.slices(scope.input_grads[port::bias] ? g.output_channels() : 0, [&](Index channel) {
      Sum<N> sum;
      for (Index k = 0; k < g.count * area; ++k)
        sum += incoming[(k / area * g.output_channels() + channel) * area + k % area];
      scope.input_grads[port::bias].set(channel, sum);
    });
  }

  /// Entry k of what a group's filters see at `place`, which runs over the positions of all maps.
  N seen(const Reader<N>& images, Index group, Index place, Index k) const {
    const Index pixel = g.pixel(place % g.map.area(), k % taps);
    if (pixel == Windows::outside) return 0;
    return images[g.image_plane(place / g.map.area(), group * g.group_channels() + k / taps) +
                  pixel];
  }

  Index in_maps(Index filter, Index place) const {
    return g.map_plane(place / g.map.area(), filter) + place % g.map.area();
  }

  void to_maps(const Reader<N>& images, const Reader<N>& bias, const Writer<N>& maps) {
    for (Index group = 0; group < g.groups; ++group) {
      const Index first = group * g.group_filters();
      scope.contract(
          g.count * g.map.area(), g.group_filters(), g.depth(),
          [&](Index place, Index k) { return seen(images, group, place, k); },
          [&](Index k, Index filter) { return weight[(first + filter) * g.depth() + k]; },
          [&](Index place, Index filter, Sum<N>& sum) {
            if (bias) sum += bias[first + filter];
            maps.set(in_maps(first + filter, place), sum);
          });
    }
  }

  void to_images(const Reader<N>& maps, const Reader<N>& bias, const Writer<N>& images) {
    const Index area = g.image.area();
    for (Index group = 0; group < g.groups; ++group) {
      const auto filter = [&](Index k) { return group * g.group_filters() + k / taps; };
      scope.contract(
          g.count * area, g.group_channels(), g.group_filters() * taps,
          [&](Index place, Index k) {
            const Index position = g.position(place % area, k % taps);
            return position == Windows::outside
                       ? N(0)
                       : maps[g.map_plane(place / area, filter(k)) + position];
          },
          [&](Index k, Index channel) {
            return weight[filter(k) * g.depth() + channel * taps + k % taps];
          },
          [&](Index place, Index own, Sum<N>& sum) {
            const Index channel = group * g.group_channels() + own;
            if (bias) sum += bias[channel];
            images.set(g.image_plane(place / area, channel) + place % area, sum);
          });
    }
  }

  void weight_gradient(const Reader<N>& images, const Reader<N>& maps) {
    for (Index group = 0; group < g.groups; ++group) {
      const Index first = group * g.group_filters();
      scope.contract(
          g.depth(), g.group_filters(), g.count * g.map.area(),
          [&](Index k, Index place) { return seen(images, group, place, k); },
          [&](Index place, Index filter) { return maps[in_maps(first + filter, place)]; },
          [&](Index k, Index filter, Sum<N>& sum) {
            scope.input_grads[port::weight].set((first + filter) * g.depth() + k, sum);
          });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op : {"conv2d", "conv_transpose2d"}) definitions.add<Reference>(op);
}

}  // namespace consistency::ops::conv
