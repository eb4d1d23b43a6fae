#include "ops/common/cpu.hpp"

#include <cmath>

#include "ops/rmsprop/op.hpp"

namespace consistency::ops::rmsprop {
namespace {

using namespace cpu;

template <class A>
class Update final : public Kernel {
 public:
  explicit Update(const Node& node) : op_(*node.op), p_(node) {}

  Contract contract() const override { return updates_in_place(op_); }

  void forward(const Call& call) const override {
    const View& master = call.inputs[port::master_weight];
    const View& updated = call.results[p_.multi_precision ? result::master_weight : result::weight];
    step(call, Out<A>(updated, master ? master : call.inputs[port::weight]).data());
    if (p_.multi_precision) convert(updated, call.results[result::weight]);
  }

 private:
  /// The settings are copied, so that the compiler knows no store changes them, and vectorises.
  void step(const Call& call, A* weight) const {
    const RmsProp<A> p = p_;
    const auto state = [&](int output) {
      return Out<A>(call.results[output], call.results[output]);
    };
    const In<A> grad(call.inputs[port::grad]);
    Out<A> n = state(result::n);
    Out<A> mean = state(result::mean);
    Out<A> delta = state(result::delta);
    const A eps_inside = p.eps_inside ? p.eps : 0;
    const A eps_outside = p.eps_inside ? 0 : p.eps;

    for (Index i = 0; i < p.size; ++i) {
      const A g = clip(grad[i] * p.rescale_grad + p.weight_decay * weight[i], p.clip_gradient);
      n[i] = (1 - p.alpha) * g * g + p.alpha * n[i];
      if (p.centered) mean[i] = (1 - p.alpha) * g + p.alpha * mean[i];
      const A spread = p.centered ? n[i] - mean[i] * mean[i] : n[i];
      A change = -p.lr * g / (std::sqrt(spread + eps_inside) + eps_outside);
      if (p.centered) change = delta[i] = p.momentum * delta[i] + change;
      weight[i] = clip(weight[i] + change, p.clip_weights);
    }
  }

  static A clip(A x, A limit) { return std::clamp(x, -limit, limit); }

  const Operator& op_;
  RmsProp<A> p_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Update>("rmsprop"); }

}  // namespace consistency::ops::rmsprop
