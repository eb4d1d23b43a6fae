#include "cuda/ptx/instructions/integers.hpp"
#include "cuda/ptx/instructions/reals.hpp"

namespace consistency::cuda::ptx {
namespace {

using Converter = std::function<Bits(Bits)>;

void copy(Instruction& in, Register to, Source from) {
  in.compute_quickly(to, std::identity(), from);
}

/// Also packs {a, b} into a register, and unpacks one.
void move(Instruction& in) {
  const Type& type = in.type();
  if (const std::string_view name = in.operand(1).name;
      name.starts_with("%clock") || name.starts_with("%globaltimer")) {
    return in.then([to = in.result()](Warp& warp) {
      const Bits time = 1000 * ++warp.machine().clock_reads;
      warp.assign(to, [&](unsigned) { return time; });
    });
  }
  const std::size_t outputs = in.parts(0).size(), inputs = in.parts(1).size(),
                    count = outputs * inputs;
  if (count == 1) return copy(in, in.result(), in.source(1, type));
  Instruction::require((outputs == 1 || inputs == 1) && (count == 2 || count == 4));
  const Type part{"", Type::Kind::bits, static_cast<unsigned>(type.width() / count)};
  in.then([part, to = in.results(), from = in.sources(1, inputs == 1 ? type : part)](Warp& warp) {
    Values whole{};
    for (unsigned i = 0; i < from.size(); ++i) {
      const Bits mask = from.size() == 1 ? ~Bits{0} : low_bits(part.bits);
      for (unsigned lane = 0; lane < warp_size; ++lane)
        whole[lane] |= (warp[from[i]][lane] & mask) << i * part.bits;
    }
    for (unsigned i = 0; i < to.size(); ++i)
      warp.assign(to[i], [&](unsigned lane) { return whole[lane] >> i * part.bits; });
  });
}

using ToWhole = double (*)(double);

/// Null where the instruction does not round to a whole number.
ToWhole take_whole_rounding(Instruction& in) {
  const std::string_view mode = in.take_any({"rni", "rzi", "rmi", "rpi"});
  if (mode == "rni") return [](double x) { return std::nearbyint(x); };
  if (mode == "rzi") return [](double x) { return std::trunc(x); };
  if (mode == "rmi") return [](double x) { return std::floor(x); };
  if (mode == "rpi") return [](double x) { return std::ceil(x); };
  return nullptr;
}

/// It saturates, where x86 does not.
Converter real_to_integer(Instruction& in, const Type& to, const Type& from) {
  const ToWhole to_whole = take_whole_rounding(in);
  Instruction::require(to_whole != nullptr);
  const RealRules rules = RealRules::of(in, from);
  const Bits of_nan = from.bits == 64 || to.bits == 64 ? to.element(Bits{1} << (to.bits - 1)) : 0;
  return [=, &to](Bits bits) {
    const double value = to_whole(rules.in(bits));
    if (std::isnan(value)) return of_nan;
    return saturated(static_cast<Whole>(std::clamp(value, -0x1p65, 0x1p65)), to.bits,
                     to.is_signed());
  };
}

Converter integer_to_real(Instruction& in, const Type& to, const Type& from) {
  return [rules = RealRules::of(in, to), &from](Bits bits) {
    const bool is_negative = from.is_signed() && bits >> 63 != 0;
    const Bits size = is_negative ? 0 - bits : bits;
    const int dropped = std::max(static_cast<int>(std::bit_width(size)) - 53, 0);
    const Bits rest = size & low_bits(dropped);
    Bits kept = size >> dropped;
    if (rest != 0 && rules.type->bits < 64) {
      kept |= 1;
    } else if (rest != 0 && rules.rounding == Rounding::nearest) {
      kept += rest + (kept & 1) > Bits{1} << (dropped - 1) ? 1 : 0;
    } else if (rest != 0 && rules.rounding == (is_negative ? Rounding::down : Rounding::up)) {
      ++kept;
    }
    const double value = static_cast<double>(kept) * static_cast<double>(Bits{1} << dropped);
    return rules.out(is_negative ? -value : value);
  };
}

Converter to_tf32(Instruction& in) {
  const std::string_view mode = in.take_any({"rna", "rn", "rz"});
  const bool stays_finite = in.take("satfinite"), rectifies = in.take("relu");
  return [=](Bits bits) -> Bits {
    if (std::isnan(as_f32(bits))) return 0x7fffe000;
    if (rectifies && bits >> 31 != 0) return 0;
    const Bits half = mode == "rz" ? 0 : mode == "rna" ? 0x1000 : 0xfff + (bits >> 13 & 1);
    const Bits rounded = (bits + half) & ~low_bits(13);
    return stays_finite && std::isinf(as_f32(rounded)) ? rounded - 0x2000 : rounded;
  };
}

/// Of one element.
Converter real_to_real(Instruction& in, const Type& to, const Type& from) {
  if (to.kind == Type::Kind::tf32) return to_tf32(in);
  const ToWhole to_whole = take_whole_rounding(in);
  const bool stays_finite = in.take("satfinite");
  RealRules rules = RealRules::of(in, to);
  // .ftz concerns only f32, on either side.
  const RealRules source{.type = &from, .flushes = rules.flushes && from.bits == 32};
  rules.flushes &= to.bits == 32;
  const double largest = stays_finite ? decode_real(largest_real(to), to) : INFINITY;
  return [=](Bits bits) {
    const double value = std::clamp(source.in(bits), -largest, largest);
    return rules.out(to_whole != nullptr ? to_whole(value) : value);
  };
}

void pack_saturating(Instruction& in) {
  const Type& to = in.type();
  Instruction::require(in.take("sat") && in.take("s32") && to.bits <= 16);
  in.compute(
      in.result(),
      [&to](Bits high, Bits low, Bits rest) {
        const auto narrow = [&](Bits x) {
          return saturated(whole(x, s32), to.bits, to.is_signed()) & low_bits(to.bits);
        };
        return (rest << to.bits | narrow(high)) << to.bits | narrow(low);
      },
      in.source(1, s32), in.source(2, s32),
      in.source(in.take("b32") ? in.operand(3) : Operand{}, b32));
}

void convert(Instruction& in) {
  if (in.take("pack")) return pack_saturating(in);
  const Type& to = in.type();
  const Type& from = in.type();
  const Source first = in.source(1, from);
  if (!to.is_real() && !from.is_real()) {
    if (!in.take("sat"))
      return in.compute_quickly(
          in.result(), [to](Bits a) { return to.element(a); }, first);
    return in.compute(
        in.result(), [&](Bits a) { return saturated(whole(a, from), to.bits, to.is_signed()); },
        first);
  }
  const Converter each = !to.is_real()    ? real_to_integer(in, to, from)
                         : from.is_real() ? real_to_real(in, to, from)
                                          : integer_to_real(in, to, from);
  if (to.count == 1) return in.compute(in.result(), each, first);
  // Two f32s, of which the first is the upper, or else the two halves of one register.
  const bool is_packed = from.count == 2;
  in.compute(
      in.result(),
      [each, shift = is_packed ? from.bits : 0, &to](Bits high, Bits low) {
        return each(high >> shift) << to.bits | each(low);
      },
      first, is_packed ? first : in.source(2, from));
}

Bits window_of(Space space) {
  return space == Space::shared ? window::shared : space == Space::local ? window::local : 0;
}

void convert_address(Instruction& in) {
  const bool is_to_space = in.take("to");
  const Bits start = window_of(in.space()), mask = start == 0 ? ~Bits{0} : low_bits(32);
  const Source from = in.source(1, in.type());
  in.compute(
      in.result(), [=](Bits a) { return (a & mask) | (is_to_space ? 0 : start); }, from);
}

void test_space(Instruction& in) {
  const Space space = in.space();
  in.compute(
      in.result(),
      [=](Bits address) {
        const Bits start = address & ~low_bits(32);
        if (space == Space::global) return start < window::shared || start > window::functions;
        return space != Space::constant &&
               start == (space == Space::param ? window::parameters : window_of(space));
      },
      in.source(1, b64));
}

}  // namespace

Decoders conversion_instructions() {
  return {{"mov", move}, {"cvt", convert}, {"cvta", convert_address}, {"isspacep", test_space}};
}

}  // namespace consistency::cuda::ptx
