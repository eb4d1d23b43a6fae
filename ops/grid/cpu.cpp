#include "ops/common/cpu.hpp"

#include <boost/container/static_vector.hpp>
#include "ops/common/gemm.hpp"
#include "ops/grid/cpu_axis.hpp"

namespace consistency::ops::grid {
namespace {

using namespace cpu;

/// An affine map is a GEMM with the [positions, 3] matrix of (x, y, 1).
template <class A>
class AffineMap {
 public:
  explicit AffineMap(const Affine& affine) : affine_(affine), positions_(affine.size.area()) {
    for (Index row = 0; row < affine.size.h; ++row) {
      for (Index column = 0; column < affine.size.w; ++column) {
        base_.insert(base_.end(),
                     {coordinate(column, affine.size.w), coordinate(row, affine.size.h), 1});
      }
    }
  }

  void forward(const A* theta, A* grid) const {
    for (Index image = 0; image < affine_.count; ++image) {
      gemm<A>(positions_, 2, 3, {base_.data(), 3}, {theta + 6 * image, 1, 3},
              {grid + 2 * positions_ * image, 2});
    }
  }

  void backward(const A* grid_grad, A* theta_grad) const {
    for (Index image = 0; image < affine_.count; ++image) {
      gemm<A>(2, 3, positions_, {grid_grad + 2 * positions_ * image, 1, 2}, {base_.data(), 3},
              {theta_grad + 6 * image, 3});
    }
  }

 private:
  A coordinate(Index i, Index count) const {
    if (count == 1) return 0;
    return static_cast<A>(2 * i + 1 - count) /
           static_cast<A>(affine_.align_corners ? count - 1 : count);
  }

  Affine affine_;
  Index positions_;
  std::vector<A> base_;
};

/// Calls `visit(stencil, point, plane, output element)` for every channel of every point that
/// touches the image. Points go in blocks, so that the stencils stay in cache while the channels
/// pass by.
template <class A, int Width, class Visit>
void for_each_sample_of_width(const Sampling& s, const A* grid, Visit visit) {
  constexpr Index block = 128;
  const AxisMaker<A> down(s, s.images.size.h);
  const AxisMaker<A> across(s, s.images.size.w);
  boost::container::static_vector<std::pair<Index, Stencil<A, Width>>, block> stencils;
  for (Index image = 0; image < s.images.count; ++image) {
    const Index end = (image + 1) * s.output.area();
    for (Index first = image * s.output.area(); first < end; first += block) {
      stencils.clear();
      for (Index i = 0; i < std::min(block, end - first); ++i) {
        const A* const point = grid + 2 * (first + i);
        const Stencil<A, Width> stencil{down.template make<Width>(point[1]),
                                        across.template make<Width>(point[0]), s.images.size.w};
        if (!stencil.misses_the_image()) stencils.emplace_back(i, stencil);
      }

      for (Index channel = 0; channel < s.images.channels; ++channel) {
        const Index plane = s.images.plane(image, channel);
        const Index element = s.output_index(first, channel);
        for (const auto& [i, stencil] : stencils) visit(stencil, first + i, plane, element + i);
      }
    }
  }
}

template <class A, class Visit>
void for_each_sample(const Sampling& s, const A* grid, Visit visit) {
  s.mode == Mode::bicubic ? for_each_sample_of_width<A, 4>(s, grid, visit)
                          : for_each_sample_of_width<A, 2>(s, grid, visit);
}

template <class A>
void sample(const Sampling& s, const Call& call, const A* grid) {
  const In<A> data(call.inputs[port::data]);
  Out<A> output(call.results[0]);
  for_each_sample(s, grid, [&](const auto& stencil, Index /*point*/, Index plane, Index element) {
    output[element] = stencil.value(data.data() + plane);
  });
}

template <class A>
void sample_backward(const Sampling& s, const Call& call, const A* grid, Out<A>& grid_grad) {
  const In<A> data(call.inputs[port::data]);
  const In<A> output_grad(call.result_grads[0]);
  Out<A> data_grad(call.input_grads[port::data]);
  for_each_sample(s, grid, [&](const auto& stencil, Index point, Index plane, Index element) {
    if (data_grad) stencil.spread(data_grad.data() + plane, output_grad[element]);
    if (!grid_grad || s.mode == Mode::nearest) return;
    grid_grad[2 * point] += output_grad[element] * stencil.slope_x(data.data() + plane);
    grid_grad[2 * point + 1] += output_grad[element] * stencil.slope_y(data.data() + plane);
  });
}

template <class A>
class AffineGrid final : public Kernel {
 public:
  explicit AffineGrid(const Node& node) : map_(affine_of(node)) {}

  void forward(const Call& call) const override {
    map_.forward(In<A>(call.inputs[port::affine_theta]).data(), Out<A>(call.results[0]).data());
  }

  void backward(const Call& call) const override {
    map_.backward(In<A>(call.result_grads[0]).data(),
                  Out<A>(call.input_grads[port::affine_theta]).data());
  }

 private:
  AffineMap<A> map_;
};

template <class A>
class GridSample final : public Kernel {
 public:
  explicit GridSample(const Node& node) : s_(sampling_of(node)) {}

  void forward(const Call& call) const override {
    sample(s_, call, In<A>(call.inputs[port::grid]).data());
  }

  void backward(const Call& call) const override {
    Out<A> grid_grad(call.input_grads[port::grid]);
    sample_backward(s_, call, In<A>(call.inputs[port::grid]).data(), grid_grad);
  }

 private:
  Sampling s_;
};

template <class A>
class SpatialTransformer final : public Kernel {
 public:
  explicit SpatialTransformer(const Node& node) : s_(sampling_of(node)), map_(affine_of(node)) {}

  Contract contract() const override {
    return {.buffers = {{"grid", 2 * s_.points(), dtype_of<A>, Buffer::Use::saved, true},
                        {"grid.grad", 2 * s_.points(), dtype_of<A>, Buffer::Use::backward}}};
  }

  void forward(const Call& call) const override {
    map_.forward(In<A>(call.inputs[port::transformer_theta]).data(), call.buffers[0].as<A>());
    sample(s_, call, call.buffers[0].as<A>());
  }

  void backward(const Call& call) const override {
    Out<A> theta_grad(call.input_grads[port::transformer_theta]);
    Out<A> grid_grad(theta_grad ? call.buffers[1] : View{});
    sample_backward(s_, call, call.buffers[0].as<A>(), grid_grad);
    if (theta_grad) map_.backward(grid_grad.data(), theta_grad.data());
  }

 private:
  Sampling s_;
  AffineMap<A> map_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<AffineGrid>("affine_grid");
  kernels.add<GridSample>("grid_sample");
  kernels.add<SpatialTransformer>("spatial_transformer");
}

}  // namespace consistency::ops::grid
