#include "ops/common/cpu.hpp"

#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "ops/roi_align/op.hpp"

namespace consistency::ops::roi_align {
namespace {

using namespace cpu;

/// Bilinear sampling is separable, so a box is two of these: for each bin along one axis, the
/// pixels that its samples draw on, each with their summed weight.
template <class A>
class Weights {
 public:
  struct Tap {
    Index pixel;
    A weight;
  };

  Index per_bin = 0;  ///< Samples, with those that miss the image.
  Index first = 0;    ///< The pixels of all bins lie from here
  Index end = 0;      ///< up to here.

  void place(const Geometry& g, A from, A to, Index bins, Index size) {
    if (std::exchange(placed_, {from, to}) == std::pair(from, to)) return;
    const A shift = g.aligned ? A{0.5} : A{0};
    const A start = from * static_cast<A>(g.scale) - shift;
    const A length = to * static_cast<A>(g.scale) - shift - start;
    const A bin_length = (g.aligned ? length : std::max(length, A{1})) / static_cast<A>(bins);
    per_bin = g.sampling_ratio > 0 ? g.sampling_ratio
                                   : std::max<Index>(static_cast<Index>(std::ceil(bin_length)), 0);
    first = size;
    end = 0;
    taps_.clear();
    bin_starts_.assign(1, 0);
    for (Index bin = 0; bin < bins; ++bin) {
      for (Index i = 0; i < per_bin; ++i) {
        const A within = (static_cast<A>(i) + A{0.5}) * bin_length / static_cast<A>(per_bin);
        add_sample(start + static_cast<A>(bin) * bin_length + within, size);
      }
      bin_starts_.push_back(taps_.size());
    }
  }

  std::span<const Tap> of_bin(Index bin) const {
    return {taps_.begin() + bin_starts_[bin], taps_.begin() + bin_starts_[bin + 1]};
  }

 private:
  void add_sample(A coordinate, Index size) {
    if (!(coordinate >= -1 && coordinate <= static_cast<A>(size))) return;
    if (coordinate < 0) return add(0, 1);
    if (coordinate >= static_cast<A>(size - 1)) return add(size - 1, 1);
    const auto low = static_cast<Index>(coordinate);
    add(low, static_cast<A>(low + 1) - coordinate);
    add(low + 1, coordinate - static_cast<A>(low));
  }

  void add(Index pixel, A weight) {
    // Samples come in order, so only the last two taps can have this pixel.
    for (std::size_t i = taps_.size(); i > bin_starts_.back() && i + 2 > taps_.size(); --i) {
      if (taps_[i - 1].pixel != pixel) continue;
      taps_[i - 1].weight += weight;
      return;
    }
    taps_.push_back({pixel, weight});
    first = std::min(first, pixel);
    end = std::max(end, pixel + 1);
  }

  std::pair<A, A> placed_{NAN, NAN};
  std::vector<Tap> taps_;
  std::vector<std::size_t> bin_starts_;
};

template <class A>
class Align final : public Kernel {
 public:
  explicit Align(const Node& node) : g_(node) {}

  Contract contract() const override {
    return {.buffers = {{"row", g_.images.size.w, dtype_of<A>, Buffer::Use::each_call}},
            .unread_backward = {"data", "output"}};
  }

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    Out<A> output(call.results[0]);
    for_each_row_of_bins(call, [&](const Band& band) {
      for (const auto [pixel, weight] : band.down) {
        const A* const pixels = data.data() + band.plane + pixel * g_.images.size.w;
        for_each_column(band.across, [pixels, row = band.row, by = weight](Index x) {
          row[x] += by * pixels[x];
        });
      }

      for (Index bin = 0; bin < g_.bins.w; ++bin) {
        A sum = 0;
        for (const auto [pixel, weight] : band.across.of_bin(bin)) sum += weight * band.row[pixel];
        output[band.output + bin] = sum / band.samples;
      }
    });
  }

  void backward(const Call& call) const override {
    const In<A> output_grad(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[port::data]);
    if (!data_grad) return;
    for_each_row_of_bins(call, [&](const Band& band) {
      for (Index bin = 0; bin < g_.bins.w; ++bin) {
        const A share = output_grad[band.output + bin] / band.samples;
        for (const auto [pixel, weight] : band.across.of_bin(bin))
          band.row[pixel] += weight * share;
      }
      for (const auto [pixel, weight] : band.down) {
        A* const pixels = data_grad.data() + band.plane + pixel * g_.images.size.w;
        for_each_column(band.across, [pixels, row = band.row, by = weight](Index x) {
          pixels[x] += by * row[x];
        });
      }
    });
  }

 private:
  /// One row of bins, on one channel.
  struct Band {
    std::span<const typename Weights<A>::Tap> down;
    const Weights<A>& across;
    A* row;  ///< Zeros, to hold the band's weighted sum over its rows of pixels.
    Index plane, output;
    A samples;  ///< In each bin.
  };

  /// Visits the columns that a box covers, and some beside them to make up whole vectors.
  template <class Visit>
  void for_each_column(const Weights<A>& across, Visit visit) const {
    constexpr Index lanes = 16;
    Index x = across.first / lanes * lanes;
    for (; x < across.end && x + lanes <= g_.images.size.w; x += lanes) {
#pragma omp simd
      for (Index lane = 0; lane < lanes; ++lane) visit(x + lane);
    }
    for (; x < across.end; ++x) visit(x);
  }

  template <class Visit>
  void for_each_row_of_bins(const Call& call, Visit visit) const {
    const In<A> rois(call.inputs[port::rois]);
    A* const row = call.buffers[0].as<A>();
    for (Index box = 0; box < g_.boxes; ++box) {
      const A* const roi = rois.data() + box * roi_length;
      Weights<A>& across = recent_[box % recent_.size()].first;
      Weights<A>& down = recent_[box % recent_.size()].second;
      across.place(g_, roi[1], roi[3], g_.bins.w, g_.images.size.w);
      down.place(g_, roi[2], roi[4], g_.bins.h, g_.images.size.h);
      if (across.first >= across.end || down.first >= down.end) continue;
      vectorised([&] {
        for (Index bin = 0; bin < g_.bins.h; ++bin) {
          for (Index channel = 0; channel < g_.images.channels; ++channel) {
            for_each_column(across, [row](Index x) { row[x] = 0; });
            visit(Band{down.of_bin(bin), across, row,
                       g_.images.plane(static_cast<Index>(roi[0]), channel),
                       ((box * g_.images.channels + channel) * g_.bins.h + bin) * g_.bins.w,
                       static_cast<A>(across.per_bin * down.per_bin)});
          }
        }
      });
    }
  }

  Geometry g_;
  /// The weights across and down of the last few boxes, kept for the backward pass to reuse.
  mutable std::array<std::pair<Weights<A>, Weights<A>>, 32> recent_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Align>("roi_align"); }

}  // namespace consistency::ops::roi_align
