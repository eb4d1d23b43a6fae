#include "cuda/kernels/kernels.cuh"
#include "ops/common/state.cuh"
#include "ops/rmsprop/op.hpp"

namespace consistency::ops::rmsprop {
namespace {

using namespace gpu;

/// Unlike fmin and fmax, lets NaN through.
template <class A>
__device__ A clip(A x, A limit) {
  return fabs(x) > limit ? copysign(limit, x) : x;
}

template <class A>
__global__ void rmsprop_step(RmsProp<A> p, In<A> old_weight, In<A> grad, State<A> n, State<A> mean,
                             State<A> delta, Out<A> weight, Out<A> master_weight) {
  for (const Index i : grid_stride(p.size)) {
    const A w = old_weight[i];
    const A g = clip(p.rescale_grad * grad[i] + p.weight_decay * w, p.clip_gradient);
    A spread = n.advance(i, p.alpha, (1 - p.alpha) * (g * g));
    if (p.centered) {
      const A average = mean.advance(i, p.alpha, (1 - p.alpha) * g);
      spread -= average * average;
    }
    const A direction = g / (p.eps_inside ? sqrt(spread + p.eps) : sqrt(spread) + p.eps);
    const A moved =
        p.centered ? w + delta.advance(i, p.momentum, -p.lr * direction) : w - p.lr * direction;
    weight.store(i, clip(moved, p.clip_weights));
    if (master_weight) master_weight.store(i, clip(moved, p.clip_weights));
  }
}

template <class A>
class Update final : public Kernel {
 public:
  explicit Update(const Node& node) : op_(*node.op), p_(node) {}

  Contract contract() const override { return updates_in_place(op_); }

  void forward(const Call& call) const override {
    const View& master = call.inputs[port::master_weight];
    const std::vector<View>& results = call.results;
    launch_threads<rmsprop_step<A>>(
        p_.size, p_, In<A>(master ? master : call.inputs[port::weight]),
        In<A>(call.inputs[port::grad]), State<A>(results[result::n]),
        State<A>(results[result::mean]), State<A>(results[result::delta]),
        Out<A>(results[result::weight]), Out<A>(results[result::master_weight]));
  }

 private:
  const Operator& op_;
  RmsProp<A> p_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Update>("rmsprop"); }

}  // namespace consistency::ops::rmsprop
