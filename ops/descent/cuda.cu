#include "cuda/kernels/kernels.cuh"
#include "ops/common/optimizers.hpp"
#include "ops/common/state.cuh"
#include "ops/descent/op.hpp"

namespace consistency::ops::descent {
namespace {

using namespace gpu;

template <class A>
__device__ A gradient_at(const Common& p, const In<A>& grad, Index i, A weight, bool decays) {
  const A g = p.maximize ? -grad[i] : grad[i];
  return decays && p.weight_decay != 0 ? g + static_cast<A>(p.weight_decay) * weight : g;
}

template <class A>
__global__ void sgd_step(Sgd p, In<A> grad, State<A> weight, State<A> buffer) {
  const auto momentum = static_cast<A>(p.momentum);
  for (const Index i : grid_stride(p.size)) {
    A g = gradient_at(p, grad, i, weight.old[i], true);
    if (buffer.fresh) {
      const A velocity =
          buffer.advance(i, momentum, p.has_buffer ? (1 - static_cast<A>(p.dampening)) * g : g);
      g = p.nesterov ? g + momentum * velocity : velocity;
    }
    weight.advance(i, 1, -static_cast<A>(p.lr) * g);
  }
}

template <class A>
__global__ void adam_step(Adam p, In<A> grad, State<A> weight, State<A> first, State<A> second,
                          State<A> largest) {
  const auto lr = static_cast<A>(p.lr);
  const auto beta1 = static_cast<A>(p.beta1);
  const auto beta2 = static_cast<A>(p.beta2);
  const A step_size = lr / (1 - pow(beta1, static_cast<A>(p.step)));
  const A correction = rsqrt(1 - pow(beta2, static_cast<A>(p.step)));
  for (const Index i : grid_stride(p.size)) {
    const A g = gradient_at(p, grad, i, weight.old[i], !p.decoupled);
    const A mean = first.advance(i, beta1, (1 - beta1) * g);
    A square = second.advance(i, beta2, (1 - beta2) * (g * g));
    if (p.amsgrad) {
      if (largest.old[i] > square || isnan(largest.old[i])) square = largest.old[i];
      largest.fresh.store(i, square);
    }
    weight.advance(i, p.decoupled ? 1 - lr * static_cast<A>(p.weight_decay) : A{1},
                   -step_size * mean / (sqrt(square) * correction + static_cast<A>(p.eps)));
  }
}

template <class Settings>
struct Update {
  template <class A>
  class Of final : public Kernel {
   public:
    explicit Of(const Node& node) : op_(*node.op), p_(node) {}

    Contract contract() const override { return updates_in_place(op_); }

    void forward(const Call& call) const override {
      const In<A> grad(call.inputs[port::grad]);
      const auto state = [&](int output) { return State<A>(call.results[output]); };
      if constexpr (std::is_same_v<Settings, Sgd>) {
        launch_threads<sgd_step<A>>(p_.size, p_, grad, state(result::weight),
                                    state(result::momentum_buffer));
      } else {
        launch_threads<adam_step<A>>(p_.size, p_, grad, state(result::weight),
                                     state(result::exp_avg), state(result::exp_avg_sq),
                                     state(result::max_exp_avg_sq));
      }
    }

   private:
    const Operator& op_;
    Settings p_;
  };
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Update<Sgd>::Of>("sgd");
  kernels.add<Update<Adam>::Of>("adam");
}

}  // namespace consistency::ops::descent
