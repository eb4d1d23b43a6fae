#include <numbers>

#include "libconsistency/eval/definitions.hpp"
#include "ops/common/formulas.hpp"
#include "ops/functions/op.hpp"

namespace consistency::ops::functions {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Function function = function_of(args.node);
  const Index size = element_count(args.node.shape(0));
  // Each function has only some of these.
  const N negative_slope = setting("negative_slope"), alpha = setting("alpha"),
          scale = setting("scale"), input_scale = setting("input_scale"), beta = setting("beta"),
          threshold = setting("threshold");

  void forward() {
    args.fill(args.results[0], size, [&](Index i) { return value(args.inputs[0][i], site_of(i)); });
  }

  void backward() {
    args.fill(args.input_grads[0], size, [&](Index i) {
      return gradient(args.inputs[0][i], args.result_grads[0][i], site_of(i));
    });
  }

  N setting(const std::string& name) const {
    const Attributes& given = args.node.attributes;
    return given.all().contains(name) ? args.constant(given.real(name)) : args.zero;
  }
  static BranchSite site_of(Index element) { return {"the input", "a kink", 0, element}; }

  N value(const N& x, const BranchSite& site) const {
    const auto is_negative = [&] { return is_less(x, args.zero, site); };
    switch (function) {
      case Function::neg: return -x;
      case Function::sin: return sin(x);
      case Function::cos: return cos(x);
      case Function::asin: return asin(x);
      case Function::acos: return acos(x);
      case Function::atan: return atan(x);
      case Function::erf: return erf_of(args, x);
      case Function::erfc: return erfc(x);
      case Function::expm1: return expm1(x);
      case Function::log1p: return log1p(x);
      case Function::leaky_relu: return is_negative().pick(x * negative_slope, x);
      // Vector code and hand-written kernels alike subtract the 1.
      case Function::elu:
        return is_negative().pick((exp(x * input_scale) - 1) * (alpha * scale), x * scale);
      case Function::softplus:
        return is_less(threshold, x * beta, site).pick(x, log1p(exp(x * beta)) / beta);
      case Function::mish: return x * tanh(log1p(exp(x)));
      case Function::hardsigmoid: return ramp(x, site) / 6;
      case Function::hardswish: return x * ramp(x, site) / 6;
      default:
        return is_negative().select(
            [&](Index below) { return below != 0 ? x - log1p(exp(x)) : -log1p(exp(-x)); });
    }
  }

  N gradient(const N& x, const N& g, const BranchSite& site) const {
    const auto between_the_kinks = [&](const N& inside, const N& above) {
      return slope_at_kink(x, args.whole(-3), args.zero,
                           slope_at_kink(x, args.whole(3), inside, above, site), site);
    };
    switch (function) {
      case Function::neg: return -g;
      case Function::sin: return g * args.stored(cos(x));
      case Function::cos: return -g * args.stored(sin(x));
      case Function::asin: return g / args.stored(sqrt(args.stored(1 - args.stored(x * x))));
      case Function::acos: return -g / args.stored(sqrt(args.stored(1 - args.stored(x * x))));
      case Function::atan: return g / args.stored(1 + args.stored(x * x));
      case Function::erf: return g * slope_of_erf(x);
      case Function::erfc: return -g * slope_of_erf(x);
      case Function::expm1: return g * args.stored(args.stored(expm1(x)) + 1);
      case Function::log1p: return g / args.stored(1 + x);
      case Function::leaky_relu: return slope_at_kink(x, args.zero, g * negative_slope, g, site);
      case Function::elu:
        return slope_at_kink(x, args.zero, g * input_scale * (alpha * scale) * exp(x * input_scale),
                             g * scale, site);
      case Function::softplus:
        return is_less(threshold, x * beta, site).pick(g, g * sigmoid(x * beta));
      case Function::mish: {
        const N t = tanh(log1p(exp(x)));
        return g * (t + x * sigmoid(x) * (1 - t * t));
      }
      case Function::hardsigmoid: return between_the_kinks(g / 6, args.zero);
      case Function::hardswish: return between_the_kinks(g * (x / 3 + args.constant(0.5)), g);
      default: {
        // The forward pass saves this power.
        const N power = args.stored(exp(x.value() < 0 ? x : -x));
        return g * (x.value() < 0 ? 1 - power / (1 + power) : power / (1 + power));
      }
    }
  }

  static N sigmoid(const N& x) { return 1 / (1 + exp(-x)); }
  N ramp(const N& x, const BranchSite& site) const {
    return at_most(at_least(x + 3, args.zero, site), args.whole(6), site);
  }
  N slope_of_erf(const N& x) const {
    return args.stored(args.constant(2 * std::numbers::inv_sqrtpi_v<long double>) *
                       args.stored(exp(-args.stored(x * x))));
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op :
       {"neg", "sin", "cos", "asin", "acos", "atan", "erf", "erfc", "expm1", "log1p", "leaky_relu",
        "elu", "softplus", "mish", "hardsigmoid", "hardswish", "log_sigmoid"})
    definitions.add<Reference>(op);
}

}  // namespace consistency::ops::functions
