#include "ops/common/cpu.hpp"

#include "ops/common/stencil.hpp"
#include "ops/roi_align/op.hpp"

namespace consistency::ops::roi_align {
namespace {

using namespace cpu;

/// The samples along one axis of a box. All channels share them.
template <class A>
struct Samples {
  Index per_bin;
  std::vector<std::vector<Axis<A>>> by_bin;  ///< Without those that miss the image.

  Samples(const Geometry& g, A first, A last, Index bins, Index size) : by_bin(bins) {
    const A shift = g.aligned ? A{0.5} : A{0};
    const A start = first * static_cast<A>(g.scale) - shift;
    const A length = last * static_cast<A>(g.scale) - shift - start;
    const A bin_length = (g.aligned ? length : std::max(length, A{1})) / static_cast<A>(bins);
    per_bin = g.sampling_ratio > 0 ? g.sampling_ratio
                                   : std::max<Index>(static_cast<Index>(std::ceil(bin_length)), 0);
    for (Index bin = 0; bin < bins; ++bin) {
      for (Index i = 0; i < per_bin; ++i) {
        const A within = (static_cast<A>(i) + A{0.5}) * bin_length / static_cast<A>(per_bin);
        const A coordinate = start + static_cast<A>(bin) * bin_length + within;
        if (coordinate >= -1 && coordinate <= static_cast<A>(size))
          by_bin[bin].push_back(axis(coordinate, size));
      }
    }
  }

  static Axis<A> axis(A coordinate, Index size) {
    if (coordinate < 0) return Axis<A>::single(0);
    if (coordinate >= static_cast<A>(size - 1)) return Axis<A>::single(size - 1);
    return Axis<A>::linear(coordinate, size);
  }
};

template <class A>
class Align final : public Kernel {
 public:
  explicit Align(const Node& node) : g_(node) {}

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    Out<A> output(call.results[0]);
    for_each_bin(call, [&](Index element, Index plane, const auto& stencils, A count) {
      A sum = 0;
      for (const Stencil<A>& stencil : stencils) sum += stencil.value(data.data() + plane);
      output[element] = sum / count;
    });
  }

  void backward(const Call& call) const override {
    const In<A> output_grad(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[port::data]);
    if (!data_grad) return;
    for_each_bin(call, [&](Index element, Index plane, const auto& stencils, A count) {
      const A share = output_grad[element] / count;
      for (const Stencil<A>& stencil : stencils) stencil.spread(data_grad.data() + plane, share);
    });
  }

 private:
  /// Calls `visit(output element, input plane, stencils, sample count)` for each bin that has
  /// samples.
  template <class Visit>
  void for_each_bin(const Call& call, Visit visit) const {
    const In<A> rois(call.inputs[port::rois]);
    std::vector<Stencil<A>> stencils;
    for (Index box = 0; box < g_.boxes; ++box) {
      const A* const roi = rois.data() + box * roi_length;
      const Samples<A> x(g_, roi[1], roi[3], g_.bins.w, g_.images.size.w);
      const Samples<A> y(g_, roi[2], roi[4], g_.bins.h, g_.images.size.h);
      if (x.per_bin == 0 || y.per_bin == 0) continue;

      for (Index bin = 0; bin < g_.bins.area(); ++bin) {
        stencils.clear();
        for (const Axis<A>& row : y.by_bin[bin / g_.bins.w]) {
          for (const Axis<A>& column : x.by_bin[bin % g_.bins.w])
            stencils.push_back({row, column, g_.images.size.w});
        }
        for (Index channel = 0; channel < g_.images.channels; ++channel) {
          visit((box * g_.images.channels + channel) * g_.bins.area() + bin,
                g_.images.plane(static_cast<Index>(roi[0]), channel), stencils,
                static_cast<A>(x.per_bin * y.per_bin));
        }
      }
    }
  }

  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Align>("roi_align"); }

}  // namespace consistency::ops::roi_align
