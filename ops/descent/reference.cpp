#include "libconsistency/eval/definitions.hpp"
#include "ops/descent/op.hpp"

namespace consistency::ops::descent {
namespace {

using namespace reference;

template <class N>
N signed_gradient(const NodeArgs<N>& args, const Common& p, Index i) {
  return p.maximize ? -args.inputs[port::grad][i] : args.inputs[port::grad][i];
}

/// Writes a state, which a kernel may then read back as it was stored.
template <class N>
N keep(const NodeArgs<N>& args, int state, Index i, const N& value) {
  args.results[state].set(i, value);
  return args.stored(value);
}

template <class N>
N decayed(const NodeArgs<N>& args, const N& gradient, const Common& p, const N& weight) {
  return p.weight_decay == 0 ? gradient : gradient + args.constant(p.weight_decay) * weight;
}

template <class N>
struct SgdStep {
  NodeArgs<N>& args;
  const Sgd p{args.node};

  void forward() {
    args.update_elements(p.size, [&](Index i) {
      const N weight = args.inputs[port::weight][i];
      N g = decayed(args, signed_gradient(args, p, i), p, weight);
      if (p.momentum != 0) {
        const N momentum = args.constant(p.momentum);
        const N buffer = keep(args, result::momentum_buffer, i,
                              p.has_buffer ? momentum * args.inputs[port::momentum_buffer][i] +
                                                 (1 - args.constant(p.dampening)) * g
                                           : g);
        g = p.nesterov ? g + momentum * buffer : buffer;
      }
      args.results[result::weight].set(i, weight - args.constant(p.lr) * g);
    });
  }
};

template <class N>
struct AdamStep {
  NodeArgs<N>& args;
  const Adam p{args.node};
  const N lr = args.constant(p.lr);
  const N beta1 = args.constant(p.beta1);
  const N beta2 = args.constant(p.beta2);
  const N step_size = lr / (1 - pow(beta1, args.whole(p.step)));
  const N second_correction = sqrt(1 - pow(beta2, args.whole(p.step)));

  N state(int input, Index i) const {
    return args.inputs[input] ? args.inputs[input][i] : args.zero;
  }

  void forward() {
    args.update_elements(p.size, [&](Index i) {
      N weight = args.inputs[port::weight][i];
      N g = signed_gradient(args, p, i);
      if (p.decoupled) {
        weight = weight * (1 - lr * args.constant(p.weight_decay));
      } else {
        g = decayed(args, g, p, weight);
      }
      const N old = state(port::exp_avg, i);
      // Some kernels interpolate, from the difference.
      const N first =
          keep(args, result::exp_avg, i, assuming_finite(beta1 * old + (1 - beta1) * g, g - old));
      const N fresh = beta2 * state(port::exp_avg_sq, i) + (1 - beta2) * square(g);
      N second = keep(args, result::exp_avg_sq, i, fresh);
      if (p.amsgrad) {
        const N largest = state(port::max_exp_avg_sq, i);
        const BranchSite site{"the average", "its largest so far", port::grad, i};
        second = keep(args, result::max_exp_avg_sq, i,
                      std::isnan(largest.value()) ? largest : at_least(fresh, largest, site));
      }
      args.results[result::weight].set(
          i,
          weight - step_size * first / (sqrt(second) / second_correction + args.constant(p.eps)));
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<SgdStep>("sgd");
  definitions.add<AdamStep>("adam");
}

}  // namespace consistency::ops::descent
