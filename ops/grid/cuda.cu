#include "ops/grid/cuda_points.cuh"

namespace consistency::ops::grid {
namespace {

using namespace gpu;

template <class A>
__device__ A base_coordinate(const Affine& affine, Index i, Index count) {
  if (count == 1) return 0;
  const A step = 2 / static_cast<A>(affine.align_corners ? count - 1 : count);
  const A first = affine.align_corners ? A{-1} : step / 2 - 1;
  return first + static_cast<A>(i) * step;
}

template <class A>
__global__ void map_points(Affine affine, In<A> theta, Out<A> grid) {
  for (const Index i : grid_stride(affine.points())) {
    const A x = base_coordinate<A>(affine, i % affine.size.w, affine.size.w);
    const A y = base_coordinate<A>(affine, i / affine.size.w % affine.size.h, affine.size.h);
    const Index map = i / affine.size.area() * 6;
    grid.store(2 * i, theta[map] * x + theta[map + 1] * y + theta[map + 2]);
    grid.store(2 * i + 1, theta[map + 3] * x + theta[map + 4] * y + theta[map + 5]);
  }
}

/// A block for each row of each image's map.
template <class A>
__global__ void reduce_to_theta(Affine affine, In<A> grid_grad, Out<A> theta_grad) {
  for (const Index row : block_stride(2 * affine.count)) {
    A sums[3] = {};
    for (Index i = threadIdx.x; i < affine.size.area(); i += blockDim.x) {
      const A incoming = grid_grad[2 * (row / 2 * affine.size.area() + i) + row % 2];
      sums[0] += incoming * base_coordinate<A>(affine, i % affine.size.w, affine.size.w);
      sums[1] += incoming * base_coordinate<A>(affine, i / affine.size.w, affine.size.h);
      sums[2] += incoming;
    }
    for (int k = 0; k < 3; ++k) {
      const A total = block_sum(sums[k]);
      if (threadIdx.x == 0) theta_grad.store(3 * row + k, total);
    }
  }
}

template <class A>
__global__ void sample_points(Sampling s, In<A> data, In<A> grid, Out<A> output) {
  for (const Index i : grid_stride(s.points())) {
    points::with_point(s, grid, i, [&](const auto& point) {
      for (Index channel = 0; channel < s.images.channels; ++channel) {
        output.store(s.output_index(i, channel),
                     point.value(data, s.images.plane(i / s.output.area(), channel)));
      }
    });
  }
}

template <class A>
__global__ void scatter_points(Sampling s, In<A> data, In<A> grid, In<A> output_grad, A* data_grad,
                               Out<A> grid_grad) {
  for (const Index i : grid_stride(s.points())) {
    A across = 0;
    A down = 0;
    points::with_point(s, grid, i, [&](const auto& point) {
      for (Index channel = 0; channel < s.images.channels; ++channel) {
        const Index plane = s.images.plane(i / s.output.area(), channel);
        const A incoming = output_grad[s.output_index(i, channel)];
        if (data_grad != nullptr) point.scatter(data_grad + plane, incoming);
        if (grid_grad) point.slopes(data, plane, incoming, across, down);
      }
    });
    if (!grid_grad) continue;
    grid_grad.store(2 * i, across);
    grid_grad.store(2 * i + 1, down);
  }
}

template <class A>
void map_forward(const Affine& affine, const View& theta, const View& grid) {
  launch_threads<map_points<A>>(affine.points(), affine, In<A>(theta), Out<A>(grid));
}

template <class A>
void map_backward(const Affine& affine, const View& grid_grad, const Gradient& theta_grad) {
  if (!theta_grad) return;
  launch_blocks<reduce_to_theta<A>>(2 * affine.count, reduction_block(affine.size.area()), affine,
                                    In<A>(grid_grad), Out<A>(theta_grad));
}

template <class A>
Buffer data_sums(const Sampling& s) {
  return {"data_sums", s.images.elements(), dtype_of<A>, Buffer::Use::backward, true};
}

template <class A>
void sample(const Sampling& s, const Call& call, const View& grid) {
  launch_threads<sample_points<A>>(s.points(), s, In<A>(call.inputs[port::data]), In<A>(grid),
                                   Out<A>(call.results[0]));
}

/// The call's first buffer is `data_sums`.
template <class A>
void sample_backward(const Sampling& s, const Call& call, const View& grid,
                     const Gradient& grid_grad) {
  const Gradient& data_grad = call.input_grads[port::data];
  launch_threads<scatter_points<A>>(
      s.points(), s, In<A>(call.inputs[port::data]), In<A>(grid), In<A>(call.result_grads[0]),
      data_grad ? call.buffers[0].as<A>() : nullptr, Out<A>(grid_grad));
  commit<A>(call.buffers[0], data_grad);
}

template <class A>
class AffineGrid final : public Kernel {
 public:
  explicit AffineGrid(const Node& node) : affine_(affine_of(node)) {}

  void forward(const Call& call) const override {
    map_forward<A>(affine_, call.inputs[port::affine_theta], call.results[0]);
  }

  void backward(const Call& call) const override {
    map_backward<A>(affine_, call.result_grads[0], call.input_grads[port::affine_theta]);
  }

 private:
  Affine affine_;
};

template <class A>
class GridSample final : public Kernel {
 public:
  explicit GridSample(const Node& node) : s_(sampling_of(node)) {}

  Contract contract() const override { return {.buffers = {data_sums<A>(s_)}}; }

  void forward(const Call& call) const override { sample<A>(s_, call, call.inputs[port::grid]); }

  void backward(const Call& call) const override {
    sample_backward<A>(s_, call, call.inputs[port::grid], call.input_grads[port::grid]);
  }

 private:
  Sampling s_;
};

template <class A>
class SpatialTransformer final : public Kernel {
 public:
  explicit SpatialTransformer(const Node& node) : s_(sampling_of(node)), affine_(affine_of(node)) {}

  Contract contract() const override {
    return {.buffers = {data_sums<A>(s_),
                        {"grid", 2 * s_.points(), dtype_of<A>, Buffer::Use::saved},
                        {"grid.grad", 2 * s_.points(), dtype_of<A>, Buffer::Use::backward}}};
  }

  void forward(const Call& call) const override {
    map_forward<A>(affine_, call.inputs[port::transformer_theta], call.buffers[1]);
    sample<A>(s_, call, call.buffers[1]);
  }

  void backward(const Call& call) const override {
    const Gradient& theta_grad = call.input_grads[port::transformer_theta];
    sample_backward<A>(s_, call, call.buffers[1],
                       {call.buffers[2], theta_grad ? GradReq::write : GradReq::null});
    map_backward<A>(affine_, call.buffers[2], theta_grad);
  }

 private:
  Sampling s_;
  Affine affine_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<AffineGrid>("affine_grid");
  kernels.add<GridSample>("grid_sample");
  kernels.add<SpatialTransformer>("spatial_transformer");
}

}  // namespace consistency::ops::grid
