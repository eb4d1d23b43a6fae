#include "cuda/kernels/kernels.cuh"
#include "ops/rope/op.hpp"

namespace consistency::ops::rope {
namespace {

using namespace gpu;

template <class A>
__global__ void turn_pairs(Geometry g, A direction, In<A> from, Out<A> to) {
  for (const Index job : grid_stride(g.rows * g.pairs())) {
    const Index row = job / g.pairs();
    const Index pair = job % g.pairs();
    const A angle =
        direction * static_cast<A>(row % g.positions) *
        pow(static_cast<A>(g.base), static_cast<A>(-2 * pair) / static_cast<A>(g.width));
    const Index i = g.first_of(row, pair);
    const A x = from[i];
    const A y = from[i + g.gap()];
    to.store(i, x * cos(angle) - y * sin(angle));
    to.store(i + g.gap(), x * sin(angle) + y * cos(angle));
  }
}

template <class A>
class Rope final : public Kernel {
 public:
  explicit Rope(const Node& node) : g_(node) {}

  void forward(const Call& call) const override {
    turn(1, In<A>(call.inputs[0]), Out<A>(call.results[0]));
  }
  void backward(const Call& call) const override {
    turn(-1, In<A>(call.result_grads[0]), Out<A>(call.input_grads[0]));
  }

 private:
  void turn(A direction, In<A> from, Out<A> to) const {
    launch_threads<turn_pairs<A>>(g_.rows * g_.pairs(), g_, direction, from, to);
  }

  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Rope>("rope"); }

}  // namespace consistency::ops::rope
