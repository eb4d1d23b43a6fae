#include "cuda/ptx/instructions/integers.hpp"

namespace consistency::cuda::ptx {
namespace {

/// For the forms that are not worth vector code. `function` gets each element of a packed type.
void compute_wholes(Instruction& in, const Type& type,
                    std::function<Whole(Whole, Whole)> function) {
  in.compute(
      in.result(),
      [&type, function = std::move(function)](Bits a, Bits b) {
        Bits packed = 0;
        for (unsigned i = 0; i < type.count; ++i) {
          const Whole value =
              function(whole(type.element(a, i), type), whole(type.element(b, i), type));
          packed |= (static_cast<Bits>(value) & low_bits(type.bits)) << i * type.bits;
        }
        return packed;
      },
      in.source(1, type), in.source(std::min<std::size_t>(2, in.operand_count() - 1), type));
}

/// The forms with .cc, and addc and its kin. A subtraction's carry is its borrow.
void add_with_carry(Instruction& in, const Type& type, Register a, Register b, bool sets_carry) {
  const Register to = in.result(), carry = Linker::carry();
  const bool subtracts = in.opcode().starts_with("sub"), takes_carry = in.opcode().ends_with('c');
  const Bits mask = low_bits(type.bits);
  in.then([=, bits = type.bits](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      const Whole other = Whole{warp[b][lane] & mask} + (takes_carry ? warp[carry][lane] & 1 : 0);
      const Whole sum = Whole{warp[a][lane] & mask} + (subtracts ? -other : other);
      warp[to][lane] = static_cast<Bits>(sum);
      if (sets_carry) warp[carry][lane] = static_cast<Bits>(sum >> bits) & 1;
    });
  });
}

void add_integers(Instruction& in) {
  const Type& type = in.type();
  const bool sets_carry = in.take("cc"), saturates = in.take("sat"),
             subtracts = in.opcode().starts_with("sub");
  const Source a = in.source(1, type), b = in.source(2, type);
  if (sets_carry || in.opcode().ends_with('c'))
    return add_with_carry(in, type, a.place, b.place, sets_carry);
  if (saturates || type.count > 1) {
    return compute_wholes(in, type, [=](Whole x, Whole y) {
      const Whole sum = subtracts ? x - y : x + y;
      return saturates ? saturated(sum, 32, true) : sum;
    });
  }
  const Bits flip = subtracts ? ~Bits{0} : 0;
  in.compute_quickly(
      in.result(), [=](Bits x, Bits y) { return x + ((y ^ flip) - flip); }, a, b);
}

Bits upper_product(Bits a, Bits b, const Type& type) {
  const auto product =
      static_cast<__uint128_t>(whole(a, type)) * static_cast<__uint128_t>(whole(b, type));
  return static_cast<Bits>(product >> type.bits);
}

/// mul, mad, madc, mul24 and mad24.
void multiply_integers(Instruction& in) {
  const std::string_view half = in.take_any({"lo", "hi", "wide"});
  const bool sets_carry = in.take("cc"), saturates = in.take("sat");
  const bool uses_carry = sets_carry || in.opcode() == "madc", is_24 = in.opcode().ends_with("24");
  const Type& type = in.type();
  const Source a = in.source(1, type), b = in.source(2, type);
  const Source c = in.source(in.opcode().starts_with("mad") ? in.operand(3) : Operand{},
                             half == "wide" ? b64 : type);
  if (half != "hi" && !uses_carry && !is_24)
    return in.compute_quickly(
        in.result(), [](Bits x, Bits y, Bits z) { return x * y + z; }, a, b, c);

  const Register product = in.linker.temporary();
  const Type short_type{"", type.kind, 24};
  in.compute(
      product,
      [=, &type, is_high = half == "hi"](Bits x, Bits y) {
        if (is_24) return short_type.element(x) * short_type.element(y) >> (is_high ? 16 : 0);
        return is_high ? upper_product(x, y, type) : x * y;
      },
      a, b);
  if (uses_carry) return add_with_carry(in, type, product, c.place, sets_carry);
  in.compute(
      in.result(),
      [=](Bits x, Bits y) { return saturates ? saturated(whole(x + y, s32), 32, true) : x + y; },
      Source{product, a.mask, a.sign}, c);
}

/// What a division by zero gives is unspecified, and is all ones on current devices.
void divide_integers(Instruction& in) {
  const Type& type = in.type();
  const bool wants_rest = in.opcode() == "rem", is_signed = type.is_signed();
  in.compute(
      in.result(),
      [=](Bits a, Bits b) {
        if (b == 0) return ~Bits{0};
        if (!is_signed) return wants_rest ? a % b : a / b;
        if (b == ~Bits{0}) return wants_rest ? 0 : 0 - a;
        const auto x = static_cast<std::int64_t>(a), y = static_cast<std::int64_t>(b);
        return static_cast<Bits>(wants_rest ? x % y : x / y);
      },
      in.source(1, type), in.source(2, type));
}

void extreme_integer(Instruction& in) {
  const bool is_max = in.opcode() == "max", rectifies = in.take("relu");
  compute_wholes(in, in.type(), [=](Whole a, Whole b) {
    const Whole chosen = is_max ? std::max(a, b) : std::min(a, b);
    return rectifies ? std::max(chosen, Whole{0}) : chosen;
  });
}

void negate_integer(Instruction& in) {
  const bool always = in.opcode() == "neg";
  compute_wholes(in, in.type(), [=](Whole a, Whole) { return always || a < 0 ? -a : a; });
}

void add_distance(Instruction& in) {
  const Type& type = in.type();
  in.compute(
      in.result(),
      [&type](Bits a, Bits b, Bits c) {
        return c + (whole(a, type) < whole(b, type) ? b - a : a - b);
      },
      in.source(1, type), in.source(2, type), in.source(3, type));
}

/// dp4a and dp2a.
void add_products(Instruction& in) {
  const unsigned count = in.opcode() == "dp4a" ? 4 : 2,
                 first = in.take_any({"lo", "hi"}) == "hi" ? 2 : 0;
  const Type left{"", in.type().kind, 32 / count}, right{"", in.type().kind, 8};
  in.compute(
      in.result(),
      [=](Bits a, Bits b, Bits sum) {
        for (unsigned i = 0; i < count; ++i)
          sum += left.element(a, i) * right.element(b, first + i);
        return sum;
      },
      in.source(1, b32), in.source(2, b32), in.source(3, b32));
}

std::function<Whole(Whole, Whole)> video_function(Instruction& in, std::string_view name) {
  if (name == "vadd") return std::plus();
  if (name == "vsub") return std::minus();
  if (name == "vmin") return std::ranges::min;
  if (name == "vmax") return std::ranges::max;
  if (name == "vabsdiff") return [](Whole a, Whole b) { return a < b ? b - a : a - b; };
  if (name == "vavrg") return [](Whole a, Whole b) { return (a + b + (a + b >= 0 ? 1 : 0)) >> 1; };
  const std::string_view how = in.take_any({"eq", "ne", "lt", "le", "gt", "ge"});
  const bool if_equal = how == "eq" || how == "le" || how == "ge";
  const bool if_less = how == "ne" || how.starts_with('l'),
             if_greater = how == "ne" || how.starts_with('g');
  return [=](Whole a, Whole b) { return Whole{a == b ? if_equal : a < b ? if_less : if_greater}; };
}

/// vadd4 and its kin, on whole registers.
void video(Instruction& in) {
  const std::string_view name = in.opcode().substr(0, in.opcode().size() - 1);
  const unsigned count = in.opcode().back() - '0', bits = 32 / count;
  const bool is_signed = name != "vset" && in.type().is_signed();
  const Type left{"", in.type().kind, bits}, right{"", in.type().kind, bits};
  const bool saturates = in.take("sat"), accumulates = in.take("add");
  in.compute(
      in.result(),
      [=, function = video_function(in, name)](Bits a, Bits b, Bits c) {
        Bits result = accumulates ? c : 0;
        for (unsigned i = 0; i < count; ++i) {
          const Whole exact =
              function(whole(left.element(a, i), left), whole(right.element(b, i), right));
          const Bits value =
              saturates ? saturated(exact, bits, is_signed) : static_cast<Bits>(exact);
          result += accumulates ? value : (value & low_bits(bits)) << i * bits;
        }
        return result;
      },
      in.source(1, b32), in.source(2, b32), in.source(3, b32));
}

}  // namespace

Decoders integer_instructions() {
  Decoders all{{"div", divide_integers}, {"rem", divide_integers}, {"min", extreme_integer},
               {"max", extreme_integer}, {"neg", negate_integer},  {"abs", negate_integer},
               {"sad", add_distance},    {"dp4a", add_products},   {"dp2a", add_products}};
  for (const char* const name : {"add", "addc", "sub", "subc"}) all[name] = add_integers;
  for (const char* const name : {"mul", "mad", "madc", "mul24", "mad24"})
    all[name] = multiply_integers;
  for (const char* const name :
       {"vadd2", "vadd4", "vsub2", "vsub4", "vmin2", "vmin4", "vmax2", "vmax4", "vabsdiff2",
        "vabsdiff4", "vavrg2", "vavrg4", "vset2", "vset4"})
    all[name] = video;
  return all;
}

}  // namespace consistency::cuda::ptx
