#include "cuda/ptx/instructions/reals.hpp"

namespace consistency::cuda::ptx {
namespace {

/// A comparison is the set of these for which it is true.
enum Outcome : unsigned { less = 1, equal = 2, greater = 4, unordered = 8 };

unsigned take_outcomes(Instruction& in) {
  static constexpr std::pair<std::string_view, unsigned> table[] = {
      {"eq", equal},
      {"ne", less | greater},
      {"lt", less},
      {"le", less | equal},
      {"gt", greater},
      {"ge", greater | equal},
      {"lo", less},
      {"ls", less | equal},
      {"hi", greater},
      {"hs", greater | equal},
      {"equ", equal | unordered},
      {"neu", less | greater | unordered},
      {"ltu", less | unordered},
      {"leu", less | equal | unordered},
      {"gtu", greater | unordered},
      {"geu", greater | equal | unordered},
      {"num", less | equal | greater},
      {"nan", unordered}};
  for (const auto& [name, outcomes] : table) {
    if (in.take(name)) return outcomes;
  }
  Instruction::lacks();
}

template <class T>
unsigned outcome_of(T a, T b) {
  return a < b ? less : a == b ? equal : a > b ? greater : unordered;
}

/// Compares each element of two operands, into a bit of `to`.
void compare(Instruction& in, const Type& type, Register to) {
  const unsigned wanted = take_outcomes(in);
  const Source a = in.source(1, type), b = in.source(2, type);
  if (!type.is_real()) {
    const Bits bias = type.is_signed() ? Bits{1} << 63 : 0;
    return in.compute_quickly(
        to, [=](Bits x, Bits y) { return (outcome_of(x ^ bias, y ^ bias) & wanted) != 0; }, a, b);
  }
  const RealRules rules = RealRules::of(in, type);
  if (rules.is_plain_f32())
    return in.compute(
        to, [=](Bits x, Bits y) { return (outcome_of(as_f32(x), as_f32(y)) & wanted) != 0; }, a, b);
  in.compute(
      to,
      [=](Bits x, Bits y) {
        Bits truths = 0;
        for (unsigned i = 0; i < rules.type->count; ++i)
          truths |= Bits{(outcome_of(rules.in(x, i), rules.in(y, i)) & wanted) != 0} << i;
        return truths;
      },
      a, b);
}

/// The .and, .or or .xor that joins a comparison with a predicate.
struct Join {
  std::string_view how;
  Source other;

  explicit Join(Instruction& in)
      : how(in.take_any({"and", "or", "xor"})),
        other(in.source(how.empty() ? Operand{} : in.operand(3), pred)) {}

  Bits operator()(Bits truth, Bits with) const {
    return (how == "and" ? truth & with : how == "or" ? truth | with : truth ^ with) & 1;
  }
};

void set_predicate(Instruction& in) {
  const Type& type = in.type();
  const std::vector<Register> to = in.results();
  const Join join(in);
  Instruction::require(!to.empty());
  if (join.how.empty() && to.size() == 1) return compare(in, type, to.front());
  const Register truths = in.linker.temporary();
  compare(in, type, truths);
  // Both at once, since either may be the predicate that is joined.
  in.then([=, is_packed = type.count > 1](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      const Bits found = warp[truths][lane], with = join.other.in(warp)[lane];
      warp[to.back()][lane] = join(is_packed ? found >> 1 : ~found, with);
      warp[to.front()][lane] = join(found, with);
    });
  });
}

void set_value(Instruction& in) {
  const Type& result = in.type();
  const Type& type = in.type();
  const Register truths = in.linker.temporary();
  const Join join(in);
  compare(in, type, truths);
  const unsigned count = type.count, bits = result.width() / count;
  const Bits yes = result.is_real() ? encode_real(1, result) : low_bits(bits);
  in.compute(
      in.result(),
      [=](Bits found, Bits with) {
        Bits packed = 0;
        for (unsigned i = 0; i < count; ++i) packed |= yes * join(found >> i, with) << i * bits;
        return packed;
      },
      Source{truths, ~Bits{0}, 0}, join.other);
}

void select_by_predicate(Instruction& in) {
  const Type& type = in.type();
  in.compute_quickly(
      in.result(), [](Bits a, Bits b, Bits p) { return p != 0 ? a : b; }, in.source(1, type),
      in.source(2, type), in.source(3, pred));
}

void select_by_sign(Instruction& in) {
  const Type& type = in.type();
  const RealRules sign = RealRules::of(in, in.type());
  in.compute(
      in.result(),
      [=](Bits a, Bits b, Bits c) {
        return (sign.type->is_real() ? sign.in(c) >= 0 : c >> 63 == 0) ? a : b;
      },
      in.source(1, type), in.source(2, type), in.source(3, *sign.type));
}

}  // namespace

Decoders comparison_instructions() {
  return {{"setp", set_predicate},
          {"set", set_value},
          {"selp", select_by_predicate},
          {"slct", select_by_sign}};
}

}  // namespace consistency::cuda::ptx
