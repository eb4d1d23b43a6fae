#include <numbers>

#include "libconsistency/eval/definitions.hpp"
#include "libconsistency/numbers/codes.hpp"
#include "ops/common/formulas.hpp"
#include "ops/unary/op.hpp"

namespace consistency::ops::unary {
namespace {

using namespace reference;

/// One input element. Each unary operator derives from this, and adds `value` and `gradient`.
template <class N>
struct At {
  const NodeArgs<N>& args;
  const Settings& settings;
  Index element;
  N x;

  N stored(const N& value) const { return args.stored(value); }
  /// The slope of max(input, 0), times `g`.
  N where_positive(const N& input, const N& g) const {
    return slope_at_kink(input, args.zero, args.zero, g, site("zero"));
  }
  BranchSite site(const char* boundary) const { return {"the input", boundary, 0, element}; }

  /// Each of these two may be written through the other, which cancels where the result is small.
  bool is_sigmoid_via_tanh() const { return args.allows(Freedom::sigmoid_via_tanh); }
  N sigmoid() const { return is_sigmoid_via_tanh() ? (1 + tanh(x / 2)) / 2 : 1 / (1 + exp(-x)); }
  N hyperbolic_tangent(const N& of) const {
    const N direct = tanh(of);
    if (!args.allows(Freedom::tanh_via_exp)) return direct;
    const N power = exp(args.exactly(-2 * std::abs(of.value())));
    const N twice_sigmoid = 2 / (1 + power);
    return std::isfinite(of.value()) ? direct + error_of(twice_sigmoid) : direct;
  }
};

template <template <class> class Function>
struct Elementwise {
  template <class N>
  struct Of {
    NodeArgs<N>& args;
    const Settings settings{args.node, &args.program};
    const Index size = element_count(args.node.shape(0));

    Function<N> at(Index i) const { return {{args, settings, i, args.inputs[0][i]}}; }

    void forward() {
      args.fill(args.results[0], size, [&](Index i) { return at(i).value(); });
    }

    void backward() {
      args.fill(args.input_grads[0], size,
                [&](Index i) { return at(i).gradient(args.result_grads[0][i]); });
    }
  };
};

template <class N>
struct Relu : At<N> {
  N value() const { return at_least(this->x, this->args.zero, this->site("zero")); }
  N gradient(const N& g) const { return this->where_positive(this->x, g); }
};

template <class N>
struct Gelu : At<N> {
  N half = this->args.constant(0.5);
  N cubic = this->args.constant(gelu_cubic);
  N root_of_2_over_pi = this->args.constant(std::numbers::sqrt2_v<long double> *
                                            std::numbers::inv_sqrtpi_v<long double>);

  /// The integral, stretched to run from -1 to 1.
  N rise() const {
    const N& at = this->x;
    if (this->settings.approximate)
      return this->hyperbolic_tangent(root_of_2_over_pi * (at + cubic * (at * at * at)));
    return erf_of(this->args, at * this->args.constant(std::numbers::sqrt2_v<long double> / 2));
  }

  N value() const { return half * this->x * (1 + rise()); }

  N gradient(const N& g) const {
    const N& at = this->x;
    const N t = rise();
    const N steepness = this->settings.approximate ? (1 - t * t) * (1 + 3 * cubic * (at * at))
                                                   : exp(-half * (at * at));
    return g * (half * (1 + t) + half * at * (root_of_2_over_pi * steepness));
  }
};

template <class N>
struct Silu : At<N> {
  N value() const {
    return this->is_sigmoid_via_tanh() ? this->x * this->sigmoid() : this->x / (1 + exp(-this->x));
  }
  N gradient(const N& g) const {
    const N s = this->sigmoid();
    return g * s * (1 + this->x * (1 - s));
  }
};

// These take their gradient from the result, as it was stored.

template <class N>
struct Sigmoid : At<N> {
  N value() const { return this->sigmoid(); }
  N gradient(const N& g) const {
    const N y = this->stored(value());
    return g * (1 - y) * y;
  }
};

template <class N>
struct HyperbolicTangent : At<N> {
  N value() const { return this->hyperbolic_tangent(this->x); }
  N gradient(const N& g) const { return g * (1 - square(this->stored(value()))); }
};

template <class N>
struct Exponential : At<N> {
  N value() const { return exp(this->x); }
  N gradient(const N& g) const { return g * this->stored(value()); }
};

template <class N>
struct Sqrt : At<N> {
  N value() const { return sqrt(this->x); }
  N gradient(const N& g) const { return g / (2 * this->stored(value())); }
};

template <class N>
struct Rsqrt : At<N> {
  N value() const { return 1 / sqrt(this->x); }
  N gradient(const N& g) const {
    const N y = this->stored(value());
    return this->stored(this->args.constant(-0.5) * g) * this->stored(y * y * y);
  }
};

template <class N>
struct Logarithm : At<N> {
  N value() const { return log(this->x); }
  N gradient(const N& g) const { return g / this->x; }
};

template <class N>
struct Abs : At<N> {
  N value() const {
    return is_less(this->x, this->args.zero, this->site("zero")).pick(-this->x, this->x);
  }
  N gradient(const N& g) const {
    if (std::isnan(this->x.value())) return 0 * g;
    const N one = this->args.whole(1);
    return g * (this->where_positive(this->x, one) - this->where_positive(-this->x, one));
  }
};

template <Rounding Direction>
struct Whole {
  template <class N>
  struct Of : At<N> {
    N value() const {
      constexpr Index all_whole = Index{1} << 53;
      if (!(std::abs(this->x.value()) < all_whole)) return this->x;
      const BranchSite site = this->site(Direction == Rounding::down ? "a whole number" : "a half");
      if (this->args.node.gives_codes) {
        // Quantisers differ on ties, and on whether they divide or multiply.
        const N code = nearest_code(inexact(this->x), {-all_whole, all_whole}, site);
        this->args.note_loss(this->x.value(), code.value());
        return code;
      }
      const Choice<N> choice = whole_number(this->x, Direction, -all_whole, all_whole, site);
      const auto as_number = [&](Index whole) { return this->args.whole(whole); };
      if constexpr (N::tracks_error) {
        if (choice.highest > choice.lowest + 1 && choice.highest < all_whole) {
          const N down =
              N::between(as_number(choice.taken), as_number(choice.lowest), choice.ambiguity);
          return N::between(down, as_number(choice.highest), choice.ambiguity);
        }
      }
      return choice.select(as_number);
    }
    N gradient(const N& /*g*/) const { return this->args.zero; }
  };
};

/// An infinite limit means no limit. It is made exact, since an infinite rounding error would leave
/// the solver's screening pass unable to accept any element.
template <class N>
N limit_at(const NodeArgs<N>& args, double value) {
  return std::isinf(value) ? args.exactly(value) : args.constant(value);
}

template <class N>
N limited(const At<N>& at, const N& x) {
  const BranchSite site = at.site("a limit");
  return at_most(at_least(x, limit_at(at.args, at.settings.min), site),
                 limit_at(at.args, at.settings.max), site);
}

template <class N>
struct Clamp : At<N> {
  N value() const { return limited(*this, this->x); }

  /// Kernels may compare with the limits as the storage type holds them.
  N gradient(const N& g) const {
    if (std::isnan(this->x.value())) return this->args.zero;
    return up_to(this->settings.max, this->x, up_to(-this->settings.min, -this->x, g));
  }

  /// A limit that is rounded may tie with the input, and then any subgradient is right.
  N up_to(double limit, const N& input, const N& g) const {
    const BranchSite site = this->site("a limit");
    const N held = this->stored(limit_at(this->args, limit));
    const N slope = slope_at_kink(input, held, g, this->args.zero, site);
    if constexpr (N::tracks_error) {
      if (const AmbiguityId ambiguity = is_less(held, input, site).ambiguity)
        return N::between(N::between(slope, this->args.zero, ambiguity), g, ambiguity);
    }
    return slope;
  }
};

template <class N>
struct Cast : At<N> {
  N value() const { return gradient(this->x); }
  N gradient(const N& g) const {
    const DType dtype = this->settings.dtype;
    if (dtype == DType::f64) return g;
    const N unrounded = limited(*this, g);
    const N nearest = is_fp8(dtype) ? as_code(unrounded) : rounded_to(unrounded, dtype);
    if (is_fp8(dtype)) this->args.note_loss(g.value(), format_of(dtype).round(unrounded.value()));
    if constexpr (N::tracks_error) {
      const auto from = static_cast<double>(unrounded.value());
      const auto to = static_cast<double>(nearest.value());
      if (std::isfinite(to) && to != from && this->args.allows(Freedom::stochastic_rounding)) {
        const FloatFormat format = format_of(dtype);
        const double other = format.round(to + std::copysign(format.ulp(from), from - to));
        return N::either(nearest, this->args.exactly(other),
                         unrounded.ambiguity_at(to, this->site("a step of the type")));
      }
    }
    return nearest;
  }

  /// Where many terms of a later sum could tip, their errors are better taken as random.
  N as_code(const N& unrounded) const {
    const CodeGrid grid = CodeGrid::of(this->settings.dtype);
    const auto [low, high] = unrounded.reach();
    const auto value = static_cast<double>(unrounded.value());
    const bool is_in_range =
        std::max(-low, high) < grid.highest + grid.spacing_at(grid.highest) / 2;
    const bool seldom_tips = high - low < grid.spacing_at(value) / 64 &&
                             !this->args.arithmetic.freedoms.has(Freedom::stochastic_rounding);
    if (is_in_range && (seldom_tips || unrounded.is_exact() || !this->settings.feeds_a_sum))
      return nearest_code(unrounded, grid, this->site("the middle between two codes"));
    return rounded_to(unrounded, this->settings.dtype);
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Elementwise<Relu>::Of>("relu");
  definitions.add<Elementwise<Gelu>::Of>("gelu");
  definitions.add<Elementwise<Silu>::Of>("silu");
  definitions.add<Elementwise<Sigmoid>::Of>("sigmoid");
  definitions.add<Elementwise<HyperbolicTangent>::Of>("tanh");
  definitions.add<Elementwise<Exponential>::Of>("exp");
  definitions.add<Elementwise<Logarithm>::Of>("log");
  definitions.add<Elementwise<Sqrt>::Of>("sqrt");
  definitions.add<Elementwise<Rsqrt>::Of>("rsqrt");
  definitions.add<Elementwise<Abs>::Of>("abs");
  definitions.add<Elementwise<Whole<Rounding::nearest>::Of>::Of>("round");
  definitions.add<Elementwise<Whole<Rounding::down>::Of>::Of>("floor");
  definitions.add<Elementwise<Clamp>::Of>("clamp");
  definitions.add<Elementwise<Cast>::Of>("cast");
}

}  // namespace consistency::ops::unary
