#include "ops/common/cpu.hpp"

#include <numeric>

#include "ops/common/gemm.hpp"
#include "ops/deform_conv2d/cpu_samples.hpp"

namespace consistency::ops::deform_conv2d {
namespace {

using namespace cpu;

/// One image at a time: its samples go into a [C * taps, positions] matrix, and GEMMs do the rest.
template <class A>
class Convolution final : public Kernel {
 public:
  explicit Convolution(const Node& node) : g_(node), samples_(g_) {}

  Contract contract() const override {
    return {.buffers = {{"columns", g_.images.channels * g_.taps() * g_.positions(), dtype_of<A>,
                         Buffer::Use::each_call}}};
  }

  void forward(const Call& call) const override {
    const Inputs in(call);
    const In<A> bias(call.inputs[port::bias]);
    Out<A> output(call.results[0]);
    A* const columns = call.buffers[0].as<A>();

    for (Index image = 0; image < g_.images.count; ++image) {
      A* const maps = output.data() + image * g_.filters * g_.positions();
      for (Index filter = 0; bias && filter < g_.filters; ++filter) {
        std::fill_n(maps + filter * g_.positions(), g_.positions(), bias[filter]);
      }
      image_to_columns(in, image, columns);
      for (Index group = 0; group < g_.groups; ++group) {
        gemm<A>(g_.group_filters(), g_.positions(), g_.depth(), filters_of(in.weight.data(), group),
                columns_of<const A>(columns, group), maps_of(maps, group));
      }
    }
  }

  void backward(const Call& call) const override {
    const Inputs in(call);
    const In<A> output_grad(call.result_grads[0]);
    SamplingGradients grads(call);
    Out<A> weight_grad(call.input_grads[port::weight]);
    Out<A> bias_grad(call.input_grads[port::bias]);
    A* const columns = call.buffers[0].as<A>();

    for (Index image = 0; image < g_.images.count; ++image) {
      const A* const maps = output_grad.data() + image * g_.filters * g_.positions();
      for (Index filter = 0; bias_grad && filter < g_.filters; ++filter) {
        const A* const map = maps + filter * g_.positions();
        bias_grad[filter] += std::accumulate(map, map + g_.positions(), A{0});
      }
      if (weight_grad) {
        image_to_columns(in, image, columns);
        for (Index group = 0; group < g_.groups; ++group) {
          gemm<A>(g_.group_filters(), g_.depth(), g_.positions(), maps_of(maps, group),
                  columns_of<const A>(columns, group).transposed(),
                  filters_of(weight_grad.data(), group));
        }
      }
      if (grads.data || grads.offset || grads.mask) {
        std::fill_n(columns, call.buffers[0].size, A{0});
        for (Index group = 0; group < g_.groups; ++group) {
          gemm<A>(g_.depth(), g_.positions(), g_.group_filters(),
                  filters_of(in.weight.data(), group).transposed(), maps_of(maps, group),
                  columns_of(columns, group));
        }
        columns_to_gradients(in, image, columns, grads);
      }
    }
  }

 private:
  struct Inputs {
    explicit Inputs(const Call& call)
        : data(call.inputs[port::data]),
          offset(call.inputs[port::offset]),
          weight(call.inputs[port::weight]),
          mask(call.inputs[port::mask]) {}

    In<A> data, offset, weight, mask;
  };

  struct SamplingGradients {
    explicit SamplingGradients(const Call& call)
        : data(call.input_grads[port::data]),
          offset(call.input_grads[port::offset]),
          mask(call.input_grads[port::mask]) {}

    Out<A> data, offset, mask;
  };

  /// Where one channel's plane, columns, offsets and mask begin.
  struct Channel {
    Index plane, columns, offsets, mask;
  };

  template <class T>
  Matrix<T> filters_of(T* weight, Index group) const {
    return {weight + group * g_.group_filters() * g_.depth(), g_.depth()};
  }

  template <class T>
  Matrix<T> columns_of(T* columns, Index group) const {
    return {columns + group * g_.depth() * g_.positions(), g_.positions()};
  }

  template <class T>
  Matrix<T> maps_of(T* maps, Index group) const {
    return {maps + group * g_.group_filters() * g_.positions(), g_.positions()};
  }

  /// Calls `visit(channel)` with `samples_` on that channel's plane.
  template <class Visit>
  void for_each_channel(const Inputs& in, Index image, Visit visit) const {
    for (Index group = 0; group < g_.offset_groups; ++group) {
      const Index mask = (image * g_.offset_groups + group) * samples_.count();
      samples_.move_by(in.offset.data() + 2 * mask);
      for (Index c = 0; c < g_.offset_group_channels(); ++c) {
        const Index channel = group * g_.offset_group_channels() + c;
        samples_.load(in.data.data() + g_.images.plane(image, channel));
        visit(Channel{g_.images.plane(image, channel), channel * samples_.count(), 2 * mask, mask});
      }
    }
  }

  void image_to_columns(const Inputs& in, Index image, A* columns) const {
    for_each_channel(in, image, [&](const Channel& channel) {
      A* const row = columns + channel.columns;
      for (Index i = 0; i < samples_.count(); ++i) row[i] = samples_.value(i);
      for (Index i = 0; in.mask && i < samples_.count(); ++i) row[i] *= in.mask[channel.mask + i];
    });
  }

  void columns_to_gradients(const Inputs& in, Index image, A* columns,
                            SamplingGradients& grads) const {
    const Index positions = g_.positions();
    for_each_channel(in, image, [&](const Channel& channel) {
      A* const incoming = columns + channel.columns;
      for (Index i = 0; grads.mask && i < samples_.count(); ++i)
        grads.mask[channel.mask + i] += incoming[i] * samples_.value(i);
      for (Index i = 0; in.mask && i < samples_.count(); ++i)
        incoming[i] *= in.mask[channel.mask + i];
      if (grads.data) samples_.spread(incoming, grads.data.data() + channel.plane);
      for (Index first = 0; grads.offset && first < samples_.count(); first += positions) {
        A* const down = grads.offset.data() + channel.offsets + first;
        for (Index i = first; i < first + positions; ++i) {
          const A slope_down = samples_.slope_down(i);
          const A slope_across = samples_.slope_across(i);
          down[i] += incoming[i] * slope_down;
          down[positions + i] += incoming[i] * slope_across;
        }
      }
    });
  }

  Geometry g_;
  mutable Samples<A> samples_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Convolution>("deform_conv2d"); }

}  // namespace consistency::ops::deform_conv2d
