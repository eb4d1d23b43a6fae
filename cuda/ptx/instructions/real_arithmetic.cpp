#include <cfenv>

#include "cuda/ptx/instructions/approximations.hpp"
#include "cuda/ptx/instructions/reals.hpp"

namespace consistency::cuda::ptx {
namespace {

/// Takes three operands, and ignores those that its instruction lacks.
using RealFunction = std::function<double(double, double, double)>;

void compute_reals(Instruction& in, const RealRules& rules, std::size_t arity,
                   RealFunction function) {
  Instruction::require(in.operand_count() == arity + 1);
  const auto source = [&](std::size_t i) { return in.source(std::min(i, arity), *rules.type); };
  in.compute(
      in.result(),
      [rules, function = std::move(function)](Bits a, Bits b, Bits c) {
        Bits packed = 0;
        for (unsigned i = 0; i < rules.type->count; ++i)
          packed |= rules.out(function(rules.in(a, i), rules.in(b, i), rules.in(c, i)))
                    << i * rules.type->bits;
        return packed;
      },
      source(1), source(2), source(3));
}

/// An f64 has no wider type to be computed in, so the processor rounds it.
RealFunction in_mode(Rounding rounding, RealFunction function) {
  if (rounding == Rounding::nearest) return function;
  const int mode = rounding == Rounding::zero   ? FE_TOWARDZERO
                   : rounding == Rounding::down ? FE_DOWNWARD
                                                : FE_UPWARD;
  return [mode, function = std::move(function)](double a, double b, double c) {
    std::fesetround(mode);
    const volatile double result = function(a, b, c);
    std::fesetround(FE_TONEAREST);
    return result;
  };
}

/// `narrow` serves every type but f64, and must give a result that rounds as the exact one would.
template <std::size_t Arity, class Plain, class Narrow>
void basic(Instruction& in, Plain plain, Narrow narrow) {
  const RealRules rules = RealRules::of(in, in.type());
  if (rules.type->kind == Type::Kind::f64)
    return compute_reals(in, rules, Arity, in_mode(rules.rounding, plain));
  if (!rules.is_plain_f32())
    return compute_reals(in, rules, Arity, [=](double a, double b, double c) {
      return narrow(a, b, c, rules.rounding);
    });
  in.compute_quickly(
      in.result(),
      [=](Bits a, Bits b, Bits c) { return f32_bits(plain(as_f32(a), as_f32(b), as_f32(c))); },
      in.source(1, f32), in.source(2, f32), in.source(Arity, f32));
}

void add_reals(Instruction& in) {
  basic<2>(
      in, [](auto a, auto b, auto) { return a + b; },
      [](double a, double b, double, Rounding mode) { return sum_to_odd(a, b, mode); });
}

void subtract_reals(Instruction& in) {
  basic<2>(
      in, [](auto a, auto b, auto) { return a - b; },
      [](double a, double b, double, Rounding mode) { return sum_to_odd(a, -b, mode); });
}

void multiply_reals(Instruction& in) {
  basic<2>(
      in, [](auto a, auto b, auto) { return a * b; },
      [](double a, double b, double, Rounding) { return a * b; });
}

void fused_multiply_add(Instruction& in) {
  basic<3>(
      in, [](auto a, auto b, auto c) { return std::fma(a, b, c); },
      [](double a, double b, double c, Rounding mode) { return sum_to_odd(a * b, c, mode); });
}

/// A quotient or a root of f32s is never so near an f32 that a double would miss the difference.
void correctly_rounded(Instruction& in, std::size_t arity, RealFunction function) {
  const RealRules rules = RealRules::of(in, in.type());
  const bool is_f64 = rules.type->kind == Type::Kind::f64;
  compute_reals(in, rules, arity,
                in_mode(is_f64 ? rules.rounding : Rounding::nearest, std::move(function)));
}

void divide_reals(Instruction& in) {
  const std::string_view how = in.take_any({"approx", "full"});
  if (how.empty())
    return correctly_rounded(in, 2, [](double a, double b, double) { return a / b; });
  const bool has_full_range = how == "full";
  compute_reals(in, RealRules::of(in, in.type()), 2, [=](double a, double b, double) {
    if (!has_full_range && std::abs(b) > 0x1p126) return a * std::copysign(0.0, b);
    if (b == 0 || !std::isfinite(b)) return a / b;
    int exponent = 0;
    const double fraction = std::frexp(b, &exponent);
    return std::ldexp(a * static_cast<float>(approximate::reciprocal(fraction)), -exponent);
  });
}

template <double (*Function)(double), bool NeedsFastMath = false>
void approximation(Instruction& in) {
  Instruction::require(in.take("approx"));
  if (NeedsFastMath) in.then([](Warp& warp) { warp.machine().took_fast_math = true; });
  compute_reals(in, RealRules::of(in, in.type()), 1,
                [](double a, double, double) { return Function(a); });
}

double reciprocal(double x) { return 1 / x; }
double root(double x) { return std::sqrt(x); }
double reciprocal_root(double x) { return 1 / std::sqrt(x); }

/// With .approx.ftz an f64 is only a first guess, which uses and gives the upper 32 bits.
template <double (*Exact)(double), double (*Approximate)(double)>
void exact_or_approximate(Instruction& in) {
  if (!in.take("approx"))
    return correctly_rounded(in, 1, [](double a, double, double) { return Exact(a); });
  const RealRules rules = RealRules::of(in, in.type());
  const Bits kept = rules.flushes ? ~low_bits(32) : ~Bits{0};
  const auto cut = [=](double x) { return std::bit_cast<double>(std::bit_cast<Bits>(x) & kept); };
  const bool is_f64 = rules.type->kind == Type::Kind::f64;
  compute_reals(in, rules, 1, [=](double a, double, double) {
    return is_f64 ? cut(Exact(cut(a))) : Approximate(a);
  });
}

void extreme_real(Instruction& in) {
  const bool is_max = in.opcode() == "max", keeps_nan = in.take("NaN");
  const bool by_magnitude = in.take("xorsign") && in.take("abs");
  compute_reals(in, RealRules::of(in, in.type()), 2, [=](double a, double b, double) {
    const double sign = by_magnitude && std::signbit(a) != std::signbit(b) ? -1 : 1;
    if (by_magnitude) std::tie(a, b) = std::pair(std::abs(a), std::abs(b));
    if (std::isnan(a) || std::isnan(b)) return keeps_nan ? a + b : sign * (std::isnan(a) ? b : a);
    const bool is_less = a < b || (a == b && std::signbit(a));
    return sign * (is_less == is_max ? b : a);
  });
}

void change_sign(Instruction& in) {
  const bool negates = in.opcode() == "neg";
  compute_reals(in, RealRules::of(in, in.type()), 1,
                [=](double a, double, double) { return negates ? -a : std::abs(a); });
}

void copy_sign(Instruction& in) {
  const Type& type = in.type();
  const Bits magnitude = low_bits(type.bits - 1);
  in.compute(
      in.result(), [=](Bits sign, Bits value) { return (sign & ~magnitude) | (value & magnitude); },
      in.source(1, type), in.source(2, type));
}

void test_class(Instruction& in) {
  const std::string_view kind =
      in.take_any({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type& type = in.type();
  in.compute(
      in.result(),
      [kind, &type](Bits bits) {
        const double x = decode_real(bits, type);
        const bool is_subnormal = x != 0 && flushed(x, type) == 0;
        if (kind == "finite" || kind == "normal")
          return std::isfinite(x) && (kind == "finite" || !is_subnormal);
        if (kind == "infinite") return std::isinf(x);
        return kind == "subnormal" ? is_subnormal : std::isnan(x) == (kind == "notanumber");
      },
      in.source(1, type));
}

}  // namespace

Decoders real_instructions() {
  return {{"add", add_reals},
          {"sub", subtract_reals},
          {"mul", multiply_reals},
          {"fma", fused_multiply_add},
          {"mad", fused_multiply_add},
          {"div", divide_reals},
          {"rcp", exact_or_approximate<reciprocal, approximate::reciprocal>},
          {"sqrt", exact_or_approximate<root, approximate::root>},
          {"rsqrt", exact_or_approximate<reciprocal_root, approximate::reciprocal_root>},
          {"ex2", approximation<approximate::exp2>},
          {"lg2", approximation<approximate::log2, true>},
          {"sin", approximation<approximate::sin, true>},
          {"cos", approximation<approximate::cos, true>},
          {"tanh", approximation<approximate::tanh, true>},
          {"min", extreme_real},
          {"max", extreme_real},
          {"neg", change_sign},
          {"abs", change_sign},
          {"copysign", copy_sign},
          {"testp", test_class}};
}

}  // namespace consistency::cuda::ptx
