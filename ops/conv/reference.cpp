#include "libconsistency/eval/definitions.hpp"
#include "ops/conv/layers.hpp"
#include "ops/conv/op.hpp"

namespace consistency::ops::conv {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Layers g{args.node};
  const Reader<N>& data = args.inputs[port::data];
  const Reader<N>& weight = args.inputs[port::weight];
  const Index taps = g.taps;

  void forward() {
    if (g.is_transposed) return to_images(data, args.inputs[port::bias], args.results[0]);
    to_maps(data, args.inputs[port::bias], args.results[0]);
  }

  void backward() {
    const Reader<N>& incoming = args.result_grads[0];
    if (const Writer<N>& data_grad = args.input_grads[port::data]) {
      g.is_transposed ? to_maps(incoming, {}, data_grad) : to_images(incoming, {}, data_grad);
    }
    if (args.input_grads[port::weight]) {
      g.is_transposed ? weight_gradient(incoming, data) : weight_gradient(data, incoming);
    }
    const Index area = g.is_transposed ? g.image_size : g.map_size;
    args.reduce(args.input_grads[port::bias], g.output_channels(), [&](Index channel) {
      Sum<N> sum = args.sum();
      for (Index k = 0; k < g.count * area; ++k)
        sum += incoming[(k / area * g.output_channels() + channel) * area + k % area];
      return sum;
    });
  }

  /// `place_of(i, tap)` for each of `count` points of a plane, with the taps varying fastest.
  template <class PlaceOf>
  std::vector<Index> table(Index count, PlaceOf place_of) const {
    std::vector<Index> places;
    places.reserve(count * taps);
    for (Index i = 0; i < count; ++i) {
      for (Index tap = 0; tap < taps; ++tap) places.push_back(place_of(i, tap));
    }
    return places;
  }

  std::vector<Index> pixel_table() const {
    return table(g.map_size,
                 [&](Index position, Index tap) { return g.windows.pixel(position, tap); });
  }

  /// A function of k that reads pixel `places[k * stride]` of one plane, or zero if it is outside.
  static auto gathered(const Reader<N>& planes, Index plane, const Index* places,
                       Index stride = 1) {
    return [&planes, plane, places, stride](Index k) {
      return places[k * stride] == Sliding::outside ? *planes.zero
                                                    : planes[plane + places[k * stride]];
    };
  }

  /// A `place` runs over the positions of all maps.
  void to_maps(const Reader<N>& images, const Reader<N>& bias, const Writer<N>& maps) {
    const Index area = g.map_size;
    const std::vector<Index> pixels = pixel_table();
    for (Index group = 0; group < g.groups; ++group) {
      const Index first = group * g.group_filters();
      const Index first_channel = group * g.group_channels();
      args.contract(
          maps, {g.count * area, g.group_filters(), g.depth()},
          {taps,
           [&](Index place, Index channel) {
             return gathered(images, g.image_plane(place / area, first_channel + channel),
                             &pixels[place % area * taps]);
           }},
          {g.depth(), [&](Index filter,
                          Index /*only*/) { return run_of(weight, (first + filter) * g.depth()); }},
          [&](Index place, Index filter) {
            return g.map_plane(place / area, first + filter) + place % area;
          },
          [&](Index /*place*/, Index filter, Sum<N>& sum) {
            if (bias) sum += bias[first + filter];
          });
    }
  }

  void to_images(const Reader<N>& maps, const Reader<N>& bias, const Writer<N>& images) {
    const Index area = g.image_size;
    const std::vector<Index> positions =
        table(area, [&](Index pixel, Index tap) { return g.windows.position(pixel, tap); });
    for (Index group = 0; group < g.groups; ++group) {
      const Index first = group * g.group_filters();
      const Index first_channel = group * g.group_channels();
      args.contract(
          images, {g.count * area, g.group_channels(), g.group_filters() * taps},
          {taps,
           [&](Index place, Index filter) {
             return gathered(maps, g.map_plane(place / area, first + filter),
                             &positions[place % area * taps]);
           }},
          {taps,
           [&](Index channel, Index filter) {
             return run_of(weight, (first + filter) * g.depth() + channel * taps);
           }},
          [&](Index place, Index channel) {
            return g.image_plane(place / area, first_channel + channel) + place % area;
          },
          [&](Index /*place*/, Index channel, Sum<N>& sum) {
            if (bias) sum += bias[first_channel + channel];
          });
    }
  }

  void weight_gradient(const Reader<N>& images, const Reader<N>& maps) {
    const Index area = g.map_size;
    const std::vector<Index> pixels = pixel_table();
    for (Index group = 0; group < g.groups; ++group) {
      const Index first = group * g.group_filters();
      const Index first_channel = group * g.group_channels();
      args.contract(
          args.input_grads[port::weight], {g.depth(), g.group_filters(), g.count * area},
          {area,
           [&](Index k, Index image) {
             return gathered(images, g.image_plane(image, first_channel + k / taps),
                             &pixels[k % taps], taps);
           }},
          {area, [&](Index filter,
                     Index image) { return run_of(maps, g.map_plane(image, first + filter)); }},
          [&](Index k, Index filter) { return (first + filter) * g.depth() + k; });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op :
       {"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"})
    definitions.add<Reference>(op);
}

}  // namespace consistency::ops::conv
