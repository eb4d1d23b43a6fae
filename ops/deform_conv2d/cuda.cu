#include "ops/common/bilinear.cuh"
#include "ops/deform_conv2d/op.hpp"

namespace consistency::ops::deform_conv2d {
namespace {

using namespace gpu;

template <class A>
struct Inputs {
  In<A> data, offset, mask;
};

/// Where one tap lands for one output position.
template <class A>
struct Sample {
  Index mask_index;
  Index down_index;  ///< Into the offsets; the one across is `positions` later.
  A mask = 1;
  bool flat_y = false;
  bool flat_x = false;
  Bilinear<A> point;

  __device__ Sample(const Geometry& g, const Inputs<A>& in, Index image, Index offset_group,
                    Index tap, Index position)
      : mask_index(((image * g.offset_groups + offset_group) * g.taps() + tap) * g.positions() +
                   position),
        down_index(2 * mask_index - position),
        point(Bilinear<A>::nowhere(g.images.size)) {
    if (in.mask) mask = in.mask[mask_index];
    const Index row = position / g.output.w * g.stride.h + tap / g.kernel.w * g.dilation.h;
    const Index column = position % g.output.w * g.stride.w + tap % g.kernel.w * g.dilation.w;
    A y = static_cast<A>(row - g.padding.h) + in.offset[down_index];
    A x = static_cast<A>(column - g.padding.w) + in.offset[down_index + g.positions()];
    if (g.clamps) {
      const auto height = static_cast<A>(g.images.size.h);
      const auto width = static_cast<A>(g.images.size.w);
      if (!(y >= 0 && y < height && x >= 0 && x < width)) return;
      flat_y = y >= height - 1;
      flat_x = x >= width - 1;
      if (flat_y) y = height - 1;
      if (flat_x) x = width - 1;
    }
    point = Bilinear<A>(y, x, g.images.size);
  }
};

/// A thread for each entry of one image's [C * taps, positions] column matrix.
template <class A>
__global__ void image_to_columns(Geometry g, Inputs<A> in, Index image, A* columns) {
  for (const Index i : grid_stride(g.images.channels * g.taps() * g.positions())) {
    const Index channel = i / g.positions() / g.taps();
    const Sample<A> sample(g, in, image, channel / g.offset_group_channels(),
                           i / g.positions() % g.taps(), i % g.positions());
    columns[i] = sample.mask *
                 sample.point.value(sample.point.load(in.data, g.images.plane(image, channel)));
  }
}

/// A thread for each sample of one image, summing over the channels that share it.
template <class A>
__global__ void columns_to_gradients(Geometry g, Inputs<A> in, Index image, const A* columns,
                                     A* data_grad, Out<A> offset_grad, Out<A> mask_grad) {
  for (const Index i : grid_stride(g.offset_groups * g.taps() * g.positions())) {
    const Index offset_group = i / g.positions() / g.taps();
    const Index tap = i / g.positions() % g.taps();
    const Index position = i % g.positions();
    const Sample<A> sample(g, in, image, offset_group, tap, position);

    A down = 0;
    A across = 0;
    A of_mask = 0;
    for (Index c = 0; c < g.offset_group_channels(); ++c) {
      const Index channel = offset_group * g.offset_group_channels() + c;
      const Index plane = g.images.plane(image, channel);
      const A incoming = columns[(channel * g.taps() + tap) * g.positions() + position];
      const A masked = incoming * sample.mask;
      const auto corners = sample.point.load(in.data, plane);
      if (!sample.flat_y) down += masked * sample.point.slope_y(corners);
      if (!sample.flat_x) across += masked * sample.point.slope_x(corners);
      of_mask += incoming * sample.point.value(corners);
      if (data_grad != nullptr) sample.point.scatter(data_grad + plane, masked);
    }
    if (offset_grad) {
      offset_grad.store(sample.down_index, down);
      offset_grad.store(sample.down_index + g.positions(), across);
    }
    if (mask_grad) mask_grad.store(sample.mask_index, of_mask);
  }
}

template <class A>
class Convolution final : public Kernel {
 public:
  explicit Convolution(const Node& node) : g_(node) {}

  Contract contract() const override {
    return {.buffers = {
                {"columns", column_count(), dtype_of<A>, Buffer::Use::each_call},
                {"data_sums", g_.images.elements(), dtype_of<A>, Buffer::Use::backward, true},
                {"weight_sums", g_.filters * g_.depth(), dtype_of<A>, Buffer::Use::backward, true},
            }};
  }

  void forward(const Call& call) const override {
    const View& columns = call.buffers[0];
    for (Index image = 0; image < g_.images.count; ++image) {
      fill_columns(call, image);
      gemm<A>({g_.group_filters(), g_.positions(), g_.depth(), g_.groups},
              {In<A>(call.inputs[port::weight]), filter_layout()},
              {In<A>(columns), column_layout()}, {Out<A>(call.results[0]), map_layout(image)},
              {In<A>(call.inputs[port::bias]), {1, 0, g_.group_filters()}});
    }
  }

  void backward(const Call& call) const override {
    const std::vector<Gradient>& grads = call.input_grads;
    const In<A> output_grad(call.result_grads[0]);
    const View& columns = call.buffers[0];
    const View& data_sums = call.buffers[1];
    const View& weight_sums = call.buffers[2];

    for (Index image = 0; image < g_.images.count; ++image) {
      if (grads[port::weight]) {
        fill_columns(call, image);
        gemm<A>({g_.group_filters(), g_.depth(), g_.positions(), g_.groups},
                {output_grad, map_layout(image)}, {In<A>(columns), column_layout().transposed()},
                {Out<A>(Gradient{weight_sums, GradReq::add}), filter_layout()});
      }
      if (grads[port::data] || grads[port::offset] || grads[port::mask]) {
        gemm<A>({g_.depth(), g_.positions(), g_.group_filters(), g_.groups},
                {In<A>(call.inputs[port::weight]), filter_layout().transposed()},
                {output_grad, map_layout(image)}, {Out<A>(columns), column_layout()});
        launch_threads<columns_to_gradients<A>>(
            g_.offset_groups * g_.taps() * g_.positions(), g_, inputs(call), image, columns.as<A>(),
            grads[port::data] ? data_sums.as<A>() : nullptr, Out<A>(grads[port::offset]),
            Out<A>(grads[port::mask]));
      }
    }
    commit<A>(data_sums, grads[port::data]);
    commit<A>(weight_sums, grads[port::weight]);
    if (grads[port::bias]) {
      channel_sums(g_.images.count, g_.filters, g_.positions(), output_grad,
                   Out<A>(grads[port::bias]));
    }
  }

 private:
  static Inputs<A> inputs(const Call& call) {
    return {In<A>(call.inputs[port::data]), In<A>(call.inputs[port::offset]),
            In<A>(call.inputs[port::mask])};
  }

  Index column_count() const { return g_.images.channels * g_.taps() * g_.positions(); }

  void fill_columns(const Call& call, Index image) const {
    launch_threads<image_to_columns<A>>(column_count(), g_, inputs(call), image,
                                        call.buffers[0].as<A>());
  }

  // Each group is one matrix of a batch.
  Strides filter_layout() const { return {g_.depth(), 1, g_.group_filters() * g_.depth()}; }
  Strides column_layout() const { return {g_.positions(), 1, g_.depth() * g_.positions()}; }
  Strides map_layout(Index image) const {
    return {g_.positions(), 1, g_.group_filters() * g_.positions(),
            image * g_.filters * g_.positions()};
  }

  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Convolution>("deform_conv2d"); }

}  // namespace consistency::ops::deform_conv2d
