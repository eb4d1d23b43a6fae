#include "ops/common/cpu.hpp"

#include <numeric>

#include "ops/common/blas.hpp"
#include "ops/common/stencil.hpp"
#include "ops/deform_conv2d/op.hpp"

namespace consistency::ops::deform_conv2d {
namespace {

using namespace cpu;

/// One image at a time: its samples go into a [C * taps, positions] matrix, and GEMMs do the rest.
template <class A>
class Convolution final : public Kernel {
 public:
  explicit Convolution(const Node& node) : g_(node) {}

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

  /// One row of the column matrix: where its channel, its offsets and its mask begin.
  struct Row {
    Index start, plane, down, across, mask;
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

  Axis<A> axis(A coordinate, Index size) const {
    if (g_.clamps && coordinate < 0) return {};
    if (g_.clamps && coordinate >= static_cast<A>(size - 1) && coordinate < static_cast<A>(size)) {
      return Axis<A>::single(size - 1);
    }
    return Axis<A>::linear(coordinate, size);
  }

  /// Calls `visit(row, stencils)` for each row, sharing the stencils within an offset group.
  template <class Visit>
  void for_each_row(const Inputs& in, Index image, Visit visit) const {
    const Index positions = g_.positions();
    std::vector<Stencil<A>> stencils(positions);
    for (Index map = 0; map < g_.offset_groups * g_.taps(); ++map) {
      const Index tap = map % g_.taps();
      const Index mask = (image * g_.offset_groups * g_.taps() + map) * positions;
      const Index down = 2 * mask;
      const Index across = down + positions;
      const Index top = tap / g_.kernel.w * g_.dilation.h - g_.padding.h;
      const Index left = tap % g_.kernel.w * g_.dilation.w - g_.padding.w;
      for (Index row = 0, p = 0; row < g_.output.h; ++row) {
        for (Index column = 0; column < g_.output.w; ++column, ++p) {
          const A y = static_cast<A>(top + row * g_.stride.h) + in.offset[down + p];
          const A x = static_cast<A>(left + column * g_.stride.w) + in.offset[across + p];
          stencils[p] = {axis(y, g_.images.size.h), axis(x, g_.images.size.w), g_.images.size.w};
        }
      }
      for (Index c = 0; c < g_.offset_group_channels(); ++c) {
        const Index channel = map / g_.taps() * g_.offset_group_channels() + c;
        visit(Row{(channel * g_.taps() + tap) * positions, g_.images.plane(image, channel), down,
                  across, mask},
              stencils);
      }
    }
  }

  void image_to_columns(const Inputs& in, Index image, A* columns) const {
    for_each_row(in, image, [&](const Row& row, const std::vector<Stencil<A>>& stencils) {
      A* const samples = columns + row.start;
      const A* const plane = in.data.data() + row.plane;
      for (Index p = 0; p < g_.positions(); ++p) samples[p] = stencils[p].value(plane);
      if (!in.mask) return;
      for (Index p = 0; p < g_.positions(); ++p) samples[p] *= in.mask[row.mask + p];
    });
  }

  void columns_to_gradients(const Inputs& in, Index image, const A* columns,
                            SamplingGradients& grads) const {
    for_each_row(in, image, [&](const Row& row, const std::vector<Stencil<A>>& stencils) {
      const A* const plane = in.data.data() + row.plane;
      for (Index p = 0; p < g_.positions(); ++p) {
        A incoming = columns[row.start + p];
        if (grads.mask) grads.mask[row.mask + p] += incoming * stencils[p].value(plane);
        if (in.mask) incoming *= in.mask[row.mask + p];
        if (grads.data) stencils[p].spread(grads.data.data() + row.plane, incoming);
        if (grads.offset) {
          grads.offset[row.down + p] += incoming * stencils[p].slope_y(plane);
          grads.offset[row.across + p] += incoming * stencils[p].slope_x(plane);
        }
      }
    });
  }

  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Convolution>("deform_conv2d"); }

}  // namespace consistency::ops::deform_conv2d
