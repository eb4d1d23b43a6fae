#include "ops/common/cpu.hpp"

#include <cmath>

#include "ops/common/optimizers.hpp"
#include "ops/descent/op.hpp"

namespace consistency::ops::descent {
namespace {

using namespace cpu;

/// A result that starts as its input, or as zeros.
template <class A>
Out<A> in_place(const Call& call, int output) {
  return Out<A>(call.results[output], call.results[output]);
}

template <class A>
class SgdStep final : public Kernel {
 public:
  explicit SgdStep(const Node& node) : op_(*node.op), p_(node) {}

  Contract contract() const override { return updates_in_place(op_); }

  void forward(const Call& call) const override {
    const In<A> grad(call.inputs[port::grad]);
    Out<A> weight = in_place<A>(call, result::weight);
    Out<A> buffer = in_place<A>(call, result::momentum_buffer);
    const A sign = p_.maximize ? -1 : 1;
    const auto lr = static_cast<A>(p_.lr);
    const auto decay = static_cast<A>(p_.weight_decay);
    const auto momentum = static_cast<A>(p_.momentum);
    const auto share = static_cast<A>(p_.has_buffer ? 1 - p_.dampening : 1);
    for (Index i = 0; i < p_.size; ++i) {
      A g = sign * grad[i] + (decay == 0 ? 0 : decay * weight[i]);
      if (buffer) {
        buffer[i] = momentum * buffer[i] + share * g;
        g = p_.nesterov ? g + momentum * buffer[i] : buffer[i];
      }
      weight[i] -= lr * g;
    }
  }

 private:
  const Operator& op_;
  Sgd p_;
};

template <class A>
class AdamStep final : public Kernel {
 public:
  explicit AdamStep(const Node& node) : op_(*node.op), p_(node) {}

  Contract contract() const override { return updates_in_place(op_); }

  void forward(const Call& call) const override {
    const In<A> grad(call.inputs[port::grad]);
    Out<A> weight = in_place<A>(call, result::weight);
    Out<A> first = in_place<A>(call, result::exp_avg);
    Out<A> second = in_place<A>(call, result::exp_avg_sq);
    Out<A> largest = in_place<A>(call, result::max_exp_avg_sq);
    const A sign = p_.maximize ? -1 : 1;
    const auto decay = static_cast<A>(p_.decoupled ? 0 : p_.weight_decay);
    const auto shrink = static_cast<A>(p_.decoupled ? 1 - p_.lr * p_.weight_decay : 1);
    const auto step_size = static_cast<A>(p_.lr / (1 - std::pow(p_.beta1, p_.step)));
    const auto correction = static_cast<A>(std::sqrt(1 - std::pow(p_.beta2, p_.step)));
    for (Index i = 0; i < p_.size; ++i) {
      const A g = sign * grad[i] + (decay == 0 ? 0 : decay * weight[i]);
      first[i] = static_cast<A>(p_.beta1) * first[i] + static_cast<A>(1 - p_.beta1) * g;
      second[i] = static_cast<A>(p_.beta2) * second[i] + static_cast<A>(1 - p_.beta2) * g * g;
      if (largest && (second[i] > largest[i] || std::isnan(second[i]))) largest[i] = second[i];
      weight[i] =
          weight[i] * shrink -
          step_size * (first[i] / (std::sqrt(largest ? largest[i] : second[i]) / correction +
                                   static_cast<A>(p_.eps)));
    }
  }

 private:
  const Operator& op_;
  Adam p_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<SgdStep>("sgd");
  kernels.add<AdamStep>("adam");
}

}  // namespace consistency::ops::descent
