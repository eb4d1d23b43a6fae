#include "libconsistency/eval/definitions.hpp"
#include "libconsistency/eval/max_candidates.hpp"
#include "ops/binary/op.hpp"

namespace consistency::ops::binary {
namespace {

using namespace reference;

/// One element of the output. Each operator derives from this, and adds `value()` and
/// `gradient(input, g)`. Autograd builds the gradients from other operators, and so stores each
/// step.
template <class N>
struct At {
  const NodeArgs<N>& args;
  Index in_a, in_b;
  N a = args.inputs[port::a][in_a];
  N b = args.inputs[port::b][in_b];

  N stored(const N& value) const { return args.stored(value); }
};

template <template <class> class Function>
struct Elementwise {
  template <class N>
  struct Of {
    NodeArgs<N>& args;
    const Geometry g{args.node};

    Function<N> at(Index i) const { return {{args, g.a.source(i), g.b.source(i)}}; }

    void forward() {
      args.fill(args.results[0], g.size(), [&](Index i) { return at(i).value(); });
    }

    void backward() {
      for (const int input : {port::a, port::b}) {
        const Split& uses = g.uses(input);
        args.fill(args.input_grads[input], uses.results(), [&](Index element) {
          Sum<N> sum = args.sum();
          for (Index use = 0; use < uses.terms(); ++use) {
            const Index i = uses.kept(element) + uses.reduced(use);
            const N term = at(i).gradient(input, args.result_grads[0][i]);
            sum += uses.terms() > 1 ? args.stored(term) : term;
          }
          return sum;
        });
      }
    }
  };
};

template <class N>
struct Plus : At<N> {
  N value() const { return this->a + this->b; }
  N gradient(int /*input*/, const N& g) const { return g; }
};

template <class N>
struct Minus : At<N> {
  N value() const { return this->a - this->b; }
  N gradient(int input, const N& g) const { return input == port::a ? g : -g; }
};

template <class N>
struct Times : At<N> {
  N value() const {
    const std::vector<TensorId>& inputs = this->args.node.inputs;
    return inputs[port::a] == inputs[port::b] && this->in_a == this->in_b ? square(this->a)
                                                                          : this->a * this->b;
  }
  N gradient(int input, const N& g) const { return g * (input == port::a ? this->b : this->a); }
};

template <class N>
struct Over : At<N> {
  N value() const { return this->a / this->b; }
  N gradient(int input, const N& g) const {
    return input == port::a ? g / this->b : -g * this->stored(this->stored(value()) / this->b);
  }
};

template <class N>
struct ToThePower : At<N> {
  N value() const { return pow(this->a, this->b); }
  N gradient(int input, const N& g) const {
    const N& base = this->a;
    const N& power = this->b;
    if (input == port::a) {
      if (power.value() == 0 && power.is_exact()) return this->args.zero;
      const N lowered = this->stored(power - 1);
      const N slope = g * this->stored(power * this->stored(pow(base, lowered)));
      // Rounding can make the power odd or even, which flips the sign.
      const bool has_any_sign = std::signbit(base.value()) && !lowered.is_exact();
      return has_any_sign ? assuming_finite(slope, this->args.exactly(INFINITY)) : slope;
    }
    return base.value() == 0 && power.value() >= 0
               ? this->args.zero
               : g * this->stored(this->stored(value()) * this->stored(log(base)));
  }
};

template <class N>
struct Maximum : At<N> {
  MaxCandidates<N> candidates() const {
    MaxCandidates<N> both;
    both.add({port::a, this->in_a}, this->a);
    both.add({port::b, this->in_b}, this->b);
    return both;
  }

  N value() const { return candidates().maximum(); }

  N gradient(int input, const N& g) const {
    const MaxCandidates<N> both = candidates();
    if (both.has_nan()) return g;
    N own = this->args.zero;
    both.share(this->args, g, MaxCandidates<N>::Tie::split_evenly,
               [&](InputElement where, const N& share) {
                 if (where.port == input) own = share;
               });
    return own;
  }
};

template <class N>
struct Minimum : At<N> {
  Maximum<N> negated{{this->args, this->in_a, this->in_b, -this->a, -this->b}};

  N value() const { return -negated.value(); }
  N gradient(int input, const N& g) const { return negated.gradient(input, g); }
};

/// The best kernels use fmod, which is exact, so that only an operand's own error can tip the
/// quotient. Others take the floor of the rounded quotient.
template <class N>
struct Remainder : At<N> {
  long double rest = std::fmod(static_cast<long double>(this->a.value()),
                               static_cast<long double>(this->b.value()));
  bool wraps = rest != 0 && (rest < 0) != (this->b.value() < 0);
  bool is_settled = (this->a.is_exact() && this->b.is_exact() && !may_round_quotient()) ||
                    !std::isfinite(rest) || std::isinf(this->b.value());

  /// Not for an exact multiple, which every kernel must get right, nor for a quotient so large that
  /// it would leave the remainder under half its digits.
  bool may_round_quotient() const {
    if (!N::tracks_error && !is_perturbed<N>) return false;
    const int digits = format_of(this->args.arithmetic.accumulate).digits;
    const auto quotient = std::abs(this->a.value() / this->b.value());
    return rest != 0 && quotient > 0.5 && quotient < power_of_two(digits / 2) &&
           this->args.allows(Freedom::rounded_quotient);
  }

  template <class Branch>
  N for_quotient(Branch branch) const {
    constexpr Index farthest = Index{1} << 62;
    const BranchSite site{"the quotient", "a whole number", port::a, this->in_a};
    return whole_number(this->a / this->b, Rounding::down, -farthest, farthest, site)
        .select(branch);
  }

  N value() const {
    if (!is_settled)
      return for_quotient([&](Index quotient) { return this->a - quotient * this->b; });
    const N exact =
        std::isinf(this->b.value()) && std::isfinite(rest) ? this->a : this->args.exactly(rest);
    return wraps ? exact + this->b : exact;
  }

  N gradient(int input, const N& g) const {
    if (input == port::a) return g;
    if (this->b.value() == 0) return -g * (this->a / this->b);
    const N truncated = truncated_quotient();
    const N floored =
        is_settled ? truncated - (wraps ? 1 : 0)
                   : for_quotient([&](Index quotient) { return this->args.whole(quotient); });
    const N slope = -g * this->stored(floored);
    if (!wraps || !std::isfinite(slope.value())) return slope;
    // JAX adds the wrap's part to that of the truncated quotient, which is rounded by itself.
    return slope + error_of(without_error(g) * without_error(truncated));
  }

  /// Kernels find it by dividing and rounding, which is exact only while it is small.
  N truncated_quotient() const {
    const N divided = (this->a - this->args.exactly(rest)) / this->b;
    const auto [low, high] = divided.reach();
    return high - low < 1 ? this->args.exactly(std::rint(divided.value())) : divided;
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Elementwise<Plus>::Of>("add");
  definitions.add<Elementwise<Minus>::Of>("sub");
  definitions.add<Elementwise<Times>::Of>("mul");
  definitions.add<Elementwise<Over>::Of>("div");
  definitions.add<Elementwise<ToThePower>::Of>("pow");
  definitions.add<Elementwise<Maximum>::Of>("maximum");
  definitions.add<Elementwise<Minimum>::Of>("minimum");
  definitions.add<Elementwise<Remainder>::Of>("remainder");
}

}  // namespace consistency::ops::binary
