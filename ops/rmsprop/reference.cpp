#include "libconsistency/eval/definitions.hpp"
#include "ops/rmsprop/op.hpp"

namespace consistency::ops::rmsprop {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const RmsProp<N> p{args.node, [this](double value) { return args.constant(value); }};

  void forward() {
    args.update_elements(p.size, [&](Index i) { update(i); });
  }

  void update(Index i) {
    N weight =
        args.inputs[args.inputs[port::master_weight] ? port::master_weight : port::weight][i];
    const N g = clip(args.inputs[port::grad][i] * p.rescale_grad + p.weight_decay * weight,
                     p.clip_gradient, {"the gradient", "its limit", port::grad, i});
    const N n = keep(result::n, i, (1 - p.alpha) * (g * g) + p.alpha * state(port::n, i));
    if (p.centered) {
      const N mean = keep(result::mean, i, (1 - p.alpha) * g + p.alpha * state(port::mean, i));
      const N delta = p.momentum * state(port::delta, i) - p.lr * g / root(n - mean * mean);
      weight = weight + keep(result::delta, i, delta);
    } else {
      weight = weight - p.lr * g / root(n);
    }
    weight = clip(weight, p.clip_weights, {"the weight", "its limit", port::weight, i});
    args.results[result::weight].set(i, weight);
    if (p.multi_precision) args.results[result::master_weight].set(i, weight);
  }

  N state(int input, Index i) const {
    return args.inputs[input] ? args.inputs[input][i] : args.zero;
  }

  /// Writes a state, which a kernel may then read back as it was stored.
  N keep(int output, Index i, const N& value) const {
    args.results[output].set(i, value);
    return p.multi_precision ? value : args.stored(value);
  }

  N root(const N& square) const {
    return p.eps_inside ? sqrt(square + p.eps) : sqrt(square) + p.eps;
  }

  static N clip(const N& x, const N& limit, const BranchSite& site) {
    return at_least(at_most(x, limit, site), -limit, site);
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("rmsprop"); }

}  // namespace consistency::ops::rmsprop
