#include "cuda/kernels/kernels.cuh"
#include "ops/conv/op.hpp"

namespace consistency::ops::conv {
namespace {

using namespace gpu;

// The columns of one image are [channels * taps, positions].

template <class A>
__global__ void im2col(Geometry g, Index n, In<A> images, A* columns) {
  const Index taps = g.windows.taps();
  for (const Index i : grid_stride(g.channels * taps * g.map.area())) {
    const Index row = i / g.map.area();
    const Index pixel = g.pixel(i % g.map.area(), row % taps);
    columns[i] = pixel == Windows::outside ? A{0} : images[g.image_plane(n, row / taps) + pixel];
  }
}

/// Each pixel gathers its taps, so no atomics are needed.
template <class A>
__global__ void col2im(Geometry g, Index n, const A* columns, In<A> bias, Out<A> images) {
  const Index taps = g.windows.taps();
  for (const Index i : grid_stride(g.channels * g.image.area())) {
    const Index channel = i / g.image.area();
    A sum = bias ? bias[channel] : A{0};
    for (Index tap = 0; tap < taps; ++tap) {
      const Index position = g.position(i % g.image.area(), tap);
      if (position != Windows::outside)
        sum += columns[(channel * taps + tap) * g.map.area() + position];
    }
    images.store(g.image_plane(n, 0) + i, sum);
  }
}

/// One GEMM for each image, batched over the groups.
template <class A>
class Convolution final : public Kernel {
 public:
  explicit Convolution(const Node& node)
      : g_(node),
        positions_(g_.map.area()),
        of_weight_{g_.depth(), 1, g_.group_filters() * g_.depth()},
        of_columns_{positions_, 1, g_.depth() * positions_} {}

  Contract contract() const override {
    return {{{"columns", g_.groups * g_.depth() * positions_, dtype_of<A>, Buffer::Use::each_call},
             {"weight sums", g_.filters * g_.depth(), dtype_of<A>, Buffer::Use::backward, true}}};
  }

  void forward(const Call& call) const override {
    const auto pass = g_.is_transposed ? &Convolution::to_images : &Convolution::to_maps;
    (this->*pass)(call, In<A>(call.inputs[port::data]), In<A>(call.inputs[port::bias]),
                  Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    const In<A> incoming(call.result_grads[0]);
    if (const Gradient& data_grad = call.input_grads[port::data]) {
      const auto pass = g_.is_transposed ? &Convolution::to_maps : &Convolution::to_images;
      (this->*pass)(call, incoming, {}, Out<A>(data_grad));
    }
    if (const Gradient& weight_grad = call.input_grads[port::weight]) {
      for (Index n = 0; n < g_.count; ++n) {
        gemm<A>({g_.group_filters(), g_.depth(), positions_, g_.groups},
                {g_.is_transposed ? data : incoming, of_maps(n)},
                {unfold(call, n, g_.is_transposed ? incoming : data), of_columns_.transposed()},
                {Out<A>(Gradient{call.buffers[weight_sums], GradReq::add}), of_weight_});
      }
      commit<A>(call.buffers[weight_sums], weight_grad);
    }
    if (const Gradient& bias_grad = call.input_grads[port::bias]) {
      channel_sums(g_.count, g_.output_channels(), g_.output_size().area(), incoming,
                   Out<A>(bias_grad));
    }
  }

 private:
  enum { columns, weight_sums };

  Strides of_maps(Index n) const {
    return {positions_, 1, g_.group_filters() * positions_, g_.map_plane(n, 0)};
  }

  In<A> unfold(const Call& call, Index n, In<A> images) const {
    launch_threads<im2col<A>>(call.buffers[columns].size, g_, n, images,
                              call.buffers[columns].template as<A>());
    return In<A>(call.buffers[columns]);
  }

  void to_maps(const Call& call, In<A> images, In<A> bias, Out<A> maps) const {
    for (Index n = 0; n < g_.count; ++n) {
      gemm<A>({g_.group_filters(), positions_, g_.depth(), g_.groups},
              {In<A>(call.inputs[port::weight]), of_weight_},
              {unfold(call, n, images), of_columns_}, {maps, of_maps(n)},
              {bias, {1, 0, g_.group_filters()}});
    }
  }

  void to_images(const Call& call, In<A> maps, In<A> bias, Out<A> images) const {
    for (Index n = 0; n < g_.count; ++n) {
      gemm<A>({g_.depth(), positions_, g_.group_filters(), g_.groups},
              {In<A>(call.inputs[port::weight]), of_weight_.transposed()}, {maps, of_maps(n)},
              {Out<A>(call.buffers[columns]), of_columns_});
      launch_threads<col2im<A>>(g_.channels * g_.image.area(), g_, n,
                                call.buffers[columns].template as<A>(), bias, images);
    }
  }

  Geometry g_;
  Index positions_;
  Strides of_weight_, of_columns_;
};

}  // namespace

void add_to(Kernels& kernels) {
  for (const char* op : {"conv2d", "conv_transpose2d"}) kernels.add<Convolution>(op);
}

}  // namespace consistency::ops::conv
