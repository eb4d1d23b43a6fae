#include "ops/common/taps.hpp"
#include "ops/roi_align/op.hpp"

namespace consistency::ops::roi_align {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};
  const Reader<N>& data = args.inputs[port::data];
  const Reader<N>& rois = args.inputs[port::rois];

  void forward() {
    const Index box_size = g.images.channels * g.bins.area();
    const auto is_wanted = [&](Index box) {
      return args.results[0].wants_any(box * box_size, box_size);
    };
    args.slices(g.boxes, is_wanted, [&](Index box) {
      const std::vector<Sampling> ways = samplings(box);
      const Index image = image_of(box);
      std::vector<Sum<N>> averages, sums;
      for (Index bin = 0; bin < g.bins.area(); ++bin) {
        averages.assign(g.images.channels, args.sum());
        for (const Sampling& way : ways) {
          sums.assign(g.images.channels, args.sum());
          for_each_point(way, bin, [&](const Sample& point) {
            point.add_values(data, g.images.plane(image, 0), g.images.size.area(), sums);
          });
          for (Index c = 0; c < g.images.channels; ++c)
            averages[c] += way.chosen * (sums[c].total() / way.count);
        }
        for (Index c = 0; c < g.images.channels; ++c)
          args.results[0].set(output_index(box, c, bin), averages[c]);
      }
    });
  }

  void backward() {
    // The channels of an image share its boxes.
    constexpr std::size_t most_kept = 16;
    std::map<Index, std::vector<Sampling>> kept;
    Index kept_image = 0;
    args.scatter(args.input_grads[port::data], g.images.count * g.images.channels,
                 g.images.size.area(), [&](Index plane, Scatter<N>& pixels) {
                   const Index channel = plane % g.images.channels;
                   const Index image = plane / g.images.channels;
                   if (std::exchange(kept_image, image) != image) kept.clear();
                   for (Index box = 0; box < g.boxes; ++box) {
                     if (image_of(box) != image) continue;
                     if (kept.size() < most_kept && !kept.contains(box))
                       kept.emplace(box, samplings(box));
                     kept.contains(box) ? spread_box(box, kept.at(box), channel, pixels)
                                        : spread_box(box, samplings(box), channel, pixels);
                   }
                 });
  }

  struct Sampling;

  void spread_box(Index box, const std::vector<Sampling>& ways, Index channel,
                  Scatter<N>& pixels) const {
    for (Index bin = 0; bin < g.bins.area(); ++bin) {
      const N incoming = args.result_grads[0][output_index(box, channel, bin)];
      for (const Sampling& way : ways) {
        const N share = way.chosen * (incoming / way.count);
        for_each_point(way, bin, [&](const Sample& point) { point.spread(pixels, share); });
      }
    }
  }

  using Sample = Point<N, const Taps<N>&>;

  /// One axis of a box.
  struct Span {
    N start;
    N bin_length;
    Choice<N> samples;  ///< In each bin.
    Index size;
    Index element;  ///< The element of `rois` that holds its end.
  };

  /// The samples along one axis of a box that lie near the image.
  struct Samples {
    std::vector<Taps<N>> taps;
    std::vector<std::size_t> bin_starts{0};

    std::span<const Taps<N>> of_bin(Index bin) const {
      return {taps.begin() + bin_starts[bin], taps.begin() + bin_starts[bin + 1]};
    }
  };

  /// The samples of a box. There is one such set, unless rounding could change their number.
  struct Sampling {
    N chosen;
    Index count;  ///< In each bin.
    Samples down, across;
  };

  template <class Visit>
  void for_each_point(const Sampling& way, Index bin, Visit visit) const {
    for (const Taps<N>& row : way.down.of_bin(bin / g.bins.w)) {
      for (const Taps<N>& column : way.across.of_bin(bin % g.bins.w))
        visit(Sample{row, column, g.images.size.w});
    }
  }

  Index image_of(Index box) const { return static_cast<Index>(rois[box * roi_length].value()); }

  Index output_index(Index box, Index channel, Index bin) const {
    return (box * g.images.channels + channel) * g.bins.area() + bin;
  }

  Span span(Index first_element, Index bins, Index size) const {
    const Index last_element = first_element + 2;
    const N shift = args.constant(g.aligned ? 0.5 : 0);
    const N start = rois[first_element] * args.constant(g.scale) - shift;
    N length = rois[last_element] * args.constant(g.scale) - shift - start;
    if (!g.aligned)
      length = at_least(length, args.whole(1), {"the box's side", "1", port::rois, last_element});
    const N bin_length = length / bins;
    const BranchSite site{"a bin's side", "a whole number of samples", port::rois, last_element};
    return {start, bin_length,
            g.sampling_ratio > 0 ? Choice<N>{g.sampling_ratio}
                                 : whole_number(bin_length, Rounding::up, 0, max_elements, site),
            size, last_element};
  }

  /// Samples more than a pixel outside the image count as zero.
  Taps<N> taps(const Span& span, Index bin, Index sample, Index samples) const {
    const N coordinate = span.start + bin * span.bin_length +
                         (sample + args.constant(0.5)) * span.bin_length / samples;
    const BranchSite border{"a sample", "the image's border", port::rois, span.element};
    const Choice<N> before = is_less(coordinate, args.whole(-1), border);
    const Choice<N> after = is_less(args.whole(span.size), coordinate, border);
    if (before.lowest == 1 || after.lowest == 1) return {};
    Taps<N> inside = linear_taps(args, coordinate, span.size, Edge::extend,
                                 {"a sample", "a pixel edge", port::rois, span.element});
    for (Tap<N>& tap : inside)
      tap.weight = before.pick(args.zero, after.pick(args.zero, tap.weight));
    return inside;
  }

  Samples samples_along(const Span& span, Index bins, Index per_bin) const {
    Samples all;
    all.taps.reserve(std::min(bins * per_bin, 2 * span.size));
    for (Index bin = 0; bin < bins; ++bin) {
      for (Index sample = 0; sample < per_bin; ++sample) {
        if (Taps<N> near = taps(span, bin, sample, per_bin); !near.empty())
          all.taps.push_back(std::move(near));
      }
      all.bin_starts.push_back(all.taps.size());
    }
    return all;
  }

  std::vector<Sampling> samplings(Index box) const {
    const Span x = span(box * roi_length + 1, g.bins.w, g.images.size.w);
    const Span y = span(box * roi_length + 2, g.bins.h, g.images.size.h);
    std::vector<Sampling> ways;
    for (const Index rows : y.samples.outcomes()) {
      for (const Index columns : x.samples.outcomes()) {
        ways.push_back(
            {y.samples.indicator(rows, args.zero) * x.samples.indicator(columns, args.zero),
             std::max<Index>(rows * columns, 1), samples_along(y, g.bins.h, rows),
             samples_along(x, g.bins.w, columns)});
      }
    }
    return ways;
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("roi_align"); }

}  // namespace consistency::ops::roi_align
