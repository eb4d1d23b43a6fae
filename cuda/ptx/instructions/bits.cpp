#include "cuda/ptx/instruction.hpp"

namespace consistency::cuda::ptx {
namespace {

template <class Function>
void logic(Instruction& in) {
  const Type& type = in.type();
  in.compute_quickly(in.result(), Function(), in.source(1, type), in.source(2, type));
}

template <Bits (*Function)(Bits value, unsigned bits)>
void of_one(Instruction& in) {
  const Type& type = in.type();
  in.compute(
      in.result(), [bits = type.bits](Bits a) { return Function(a, bits); }, in.source(1, type));
}

Bits inverted(Bits a, unsigned /*bits*/) { return ~a; }
Bits is_zero(Bits a, unsigned /*bits*/) { return a == 0 ? 1 : 0; }
Bits ones(Bits a, unsigned /*bits*/) { return std::popcount(a); }
Bits leading_zeros(Bits a, unsigned bits) { return bits - std::bit_width(a); }
Bits reversed(Bits a, unsigned bits) {
  Bits result = 0;
  for (unsigned i = 0; i < bits; ++i) result = result << 1 | (a >> i & 1);
  return result;
}

void by_table(Instruction& in) {
  Instruction::require(in.take("b32") && in.operand_count() == 5);
  in.compute(
      in.result(),
      [table = in.immediate(4)](Bits a, Bits b, Bits c) {
        Bits result = 0;
        for (unsigned row = 0; row < 8; ++row) {
          if ((table >> row & 1) != 0)
            result |=
                ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
        }
        return result;
      },
      in.source(1, b32), in.source(2, b32), in.source(3, b32));
}

/// A count past the width shifts everything out, where x86 would wrap it.
void shift(Instruction& in) {
  const Type& type = in.type();
  const Source value = in.source(1, type), count = in.source(2, b32);
  if (in.opcode() == "shl")
    return in.compute_quickly(
        in.result(), [](Bits a, Bits n) { return n < 64 ? a << n : 0; }, value, count);
  if (!type.is_signed())
    return in.compute_quickly(
        in.result(), [](Bits a, Bits n) { return n < 64 ? a >> n : 0; }, value, count);
  in.compute(
      in.result(),
      [](Bits a, Bits n) { return static_cast<std::int64_t>(a) >> std::min<Bits>(n, 63); }, value,
      count);
}

/// A count of bits under .clamp or .wrap.
auto count_rule(Instruction& in) {
  return [wraps = in.take_any({"clamp", "wrap"}) == "wrap"](Bits n) {
    return static_cast<unsigned>(wraps ? n % 32 : std::min<Bits>(n, 32));
  };
}

void funnel_shift(Instruction& in) {
  const bool is_left = in.take_any({"l", "r"}) == "l";
  in.take("b32");
  in.compute(
      in.result(),
      [=, count = count_rule(in)](Bits low, Bits high, Bits n) {
        return (high << 32 | low) >> (is_left ? 32 - count(n) : count(n));
      },
      in.source(1, b32), in.source(2, b32), in.source(3, b32));
}

void make_mask(Instruction& in) {
  in.take("b32");
  in.compute(
      in.result(),
      [count = count_rule(in)](Bits start, Bits n) { return low_bits(count(n)) << count(start); },
      in.source(1, b32), in.source(2, b32));
}

void extend(Instruction& in) {
  in.compute(
      in.result(),
      [kind = in.type().kind, count = count_rule(in)](Bits a, Bits n) {
        return count(n) == 0 ? 0 : Type{"", kind, count(n)}.element(a);
      },
      in.source(1, b32), in.source(2, b32));
}

void extract_field(Instruction& in) {
  const Type& type = in.type();
  in.compute(
      in.result(),
      [&type](Bits a, Bits start, Bits length) -> Bits {
        const unsigned first = start & 0xff, count = length & 0xff;
        if (count == 0 || (first >= type.bits && !type.is_signed())) return 0;
        const unsigned from = std::min(first, type.bits - 1);
        return Type{"", type.kind, std::min(count, type.bits - from)}.element(a >> from);
      },
      in.source(1, type), in.source(2, b32), in.source(3, b32));
}

void insert_field(Instruction& in) {
  const Type& type = in.type();
  in.compute(
      in.result(),
      [](Bits field, Bits into, Bits start, Bits length) {
        const unsigned first = start & 0xff;
        if (first >= 64) return into;
        const Bits mask = low_bits(length & 0xff) << first;
        return (into & ~mask) | (field << first & mask);
      },
      in.source(1, type), in.source(2, type), in.source(3, b32), in.source(4, b32));
}

void find_top_bit(Instruction& in) {
  const bool gives_shift = in.take("shiftamt");
  const Type& type = in.type();
  in.compute(
      in.result(),
      [=, &type](Bits a) -> Bits {
        const unsigned width = std::bit_width(type.is_signed() && a >> 63 != 0 ? ~a : a);
        return width == 0 ? ~Bits{0} : gives_shift ? type.bits - width : width - 1;
      },
      in.source(1, type));
}

void find_nth_bit(Instruction& in) {
  in.take("b32");
  in.compute(
      in.result(),
      [](Bits mask, Bits base, Bits offset) {
        const bool goes_down = offset >> 63 != 0;
        Bits left = goes_down ? 0 - offset : std::max<Bits>(offset, 1);
        for (Bits place = base; place < 32; place += goes_down ? ~Bits{0} : 1) {
          if ((mask >> place & 1) != 0 && --left == 0) return place;
          if (offset == 0) break;
        }
        return ~Bits{0};
      },
      in.source(1, b32), in.source(2, b32), in.source(3, s32));
}

void permute_bytes(Instruction& in) {
  // Each mode is four selectors of the general form.
  static const std::map<std::string_view, std::array<Bits, 4>> modes{
      {"f4e", {0x3210, 0x4321, 0x5432, 0x6543}}, {"b4e", {0x5670, 0x6701, 0x7012, 0x0123}},
      {"rc8", {0x0000, 0x1111, 0x2222, 0x3333}}, {"ecl", {0x3210, 0x3211, 0x3222, 0x3333}},
      {"ecr", {0x0000, 0x1110, 0x2210, 0x3210}}, {"rc16", {0x1010, 0x3232, 0x1010, 0x3232}}};
  const std::string_view mode = in.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  in.take("b32");
  in.compute(
      in.result(),
      [fixed = mode.empty() ? nullptr : &modes.at(mode)](Bits low, Bits high, Bits choice) {
        if (fixed != nullptr) choice = (*fixed)[choice % 4];
        Bits result = 0;
        for (unsigned i = 0; i < 4; ++i, choice >>= 4) {
          const Bits byte = (high << 32 | low) >> 8 * (choice & 7) & 0xff;
          result |= ((choice & 8) != 0 ? 0xff * (byte >> 7) : byte) << 8 * i;
        }
        return result;
      },
      in.source(1, b32), in.source(2, b32), in.source(3, b32));
}

}  // namespace

Decoders bit_instructions() {
  return {{"and", logic<std::bit_and<>>},
          {"or", logic<std::bit_or<>>},
          {"xor", logic<std::bit_xor<>>},
          {"not", of_one<inverted>},
          {"cnot", of_one<is_zero>},
          {"popc", of_one<ones>},
          {"clz", of_one<leading_zeros>},
          {"brev", of_one<reversed>},
          {"lop3", by_table},
          {"shl", shift},
          {"shr", shift},
          {"shf", funnel_shift},
          {"bmsk", make_mask},
          {"szext", extend},
          {"bfe", extract_field},
          {"bfi", insert_field},
          {"bfind", find_top_bit},
          {"fns", find_nth_bit},
          {"prmt", permute_bytes}};
}

}  // namespace consistency::cuda::ptx
