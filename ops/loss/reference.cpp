#include "ops/common/formulas.hpp"

namespace consistency::ops::loss {
namespace {

using namespace reference;

/// One element of the data and its target. Each loss derives from this, and adds `value()`,
/// `along_data()` and `along_target()`. Frameworks build them from other operators, and so store
/// each step.
template <class N>
struct At {
  const NodeArgs<N>& args;
  Index element;
  N x = args.inputs[0][element];
  N y = args.inputs[1][element];

  N stored(const N& value) const { return args.stored(value); }
  N difference() const { return stored(x - y); }
  BranchSite site() const { return {"the difference", "a kink", 0, element}; }
};

template <template <class> class Function>
struct Loss {
  template <class N>
  struct Of {
    NodeArgs<N>& args;
    const Index size = element_count(args.node.shape(0));
    const bool reduces = args.node.attributes.choice("reduction") != "none";
    const Index divisor = args.node.attributes.choice("reduction") == "mean" ? size : 1;

    Function<N> at(Index i) const { return {{args, i}}; }

    void forward() {
      if (!reduces) return args.fill(args.results[0], size, [&](Index i) { return at(i).value(); });
      args.reduce(args.results[0], 1, [&](Index /*only*/) {
        const N total = sum_of(args, size, [&](Index i) { return args.stored(at(i).value()); });
        return divisor == 1 ? total : args.stored(total) / divisor;
      });
    }

    void backward() {
      const auto incoming = [&](Index i) {
        return args.stored(args.result_grads[0][reduces ? 0 : i] / divisor);
      };
      args.fill(args.input_grads[0], size,
                [&](Index i) { return incoming(i) * at(i).along_data(); });
      args.fill(args.input_grads[1], size,
                [&](Index i) { return incoming(i) * at(i).along_target(); });
    }
  };
};

template <class N>
struct Squared : At<N> {
  N value() const { return square(this->difference()); }
  N along_data() const { return 2 * this->difference(); }
  N along_target() const { return -along_data(); }
};

template <class N>
struct Absolute : At<N> {
  N value() const { return this->difference() * along_data(); }
  N along_data() const {
    return slope_at_kink(this->x, this->y, this->args.whole(-1), this->args.whole(1), this->site());
  }
  N along_target() const { return -along_data(); }
};

template <class N>
struct Huber : At<N> {
  N delta = this->stored(this->args.constant(this->args.node.attributes.real("delta")));

  N value() const { return along_data() * this->stored(this->difference() - along_data() / 2); }
  N along_data() const {
    return at_most(at_least(this->difference(), -delta, this->site()), delta, this->site());
  }
  N along_target() const { return -along_data(); }
};

template <class N>
struct BinaryCrossEntropy : At<N> {
  N value() const {
    const N& logit = this->x;
    const N log_sigmoid = logit.value() < 0 ? logit - log1p(exp(logit)) : -log1p(exp(-logit));
    return this->stored(this->stored(1 - this->y) * logit) - this->stored(log_sigmoid);
  }
  N along_data() const { return this->stored(this->stored(1 / (1 + exp(-this->x))) - this->y); }
  N along_target() const { return -this->stored(this->x); }
};

template <class N>
struct Divergence : At<N> {
  N value() const {
    const N own = this->y.value() == 0 ? this->args.zero : this->stored(this->y * log(this->y));
    return own - this->stored(this->y * this->x);
  }
  N along_data() const { return -this->y; }
  /// At a target of zero, formulas differ on whether it is infinite or NaN.
  N along_target() const {
    const N logarithm = this->stored(log(this->y));
    return assuming_finite(
        this->stored(logarithm + inexact(this->args.whole(1))) - this->stored(inexact(this->x)),
        logarithm);
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Loss<Squared>::Of>("mse_loss");
  definitions.add<Loss<Absolute>::Of>("l1_loss");
  definitions.add<Loss<Huber>::Of>("huber_loss");
  definitions.add<Loss<BinaryCrossEntropy>::Of>("bce_with_logits");
  definitions.add<Loss<Divergence>::Of>("kl_div");
}

}  // namespace consistency::ops::loss
