#include "cuda/ptx/instructions/reals.hpp"

#include "libconsistency/core/small_float.hpp"

namespace consistency::cuda::ptx {
namespace {

template <class Small>
double widened(Bits bits) {
  using Stored = std::conditional_t<sizeof(Small) == 1, std::uint8_t, std::uint16_t>;
  return static_cast<double>(std::bit_cast<Small>(static_cast<Stored>(bits)));
}

Bits nearest(double value, const Type& type) {
  switch (type.kind) {
    case Type::Kind::f16: return std::bit_cast<std::uint16_t>(F16(value));
    case Type::Kind::bf16: return std::bit_cast<std::uint16_t>(BF16(value));
    case Type::Kind::e4m3: return std::bit_cast<std::uint8_t>(E4M3(value));
    case Type::Kind::e5m2: return std::bit_cast<std::uint8_t>(E5M2(value));
    case Type::Kind::f64: return std::bit_cast<Bits>(value);
    default: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
}

}  // namespace

double decode_real(Bits packed, const Type& type, unsigned index) {
  const Bits bits = packed >> index * type.bits;
  switch (type.kind) {
    case Type::Kind::f16: return widened<F16>(bits);
    case Type::Kind::bf16: return widened<BF16>(bits);
    case Type::Kind::e4m3: return widened<E4M3>(bits);
    case Type::Kind::e5m2: return widened<E5M2>(bits);
    case Type::Kind::tf32: return as_f32(bits & ~low_bits(13));
    case Type::Kind::f64: return std::bit_cast<double>(bits);
    default: return as_f32(bits);
  }
}

Bits encode_real(double value, const Type& type, Rounding rounding) {
  if (std::isnan(value) && type.kind != Type::Kind::f64) return low_bits(type.bits - 1);
  const Bits bits = nearest(value, type);
  if (rounding == Rounding::nearest) return bits;
  const double error = std::abs(decode_real(bits, type)) - std::abs(value);
  const bool goes_outward = rounding == (std::signbit(value) ? Rounding::down : Rounding::up);
  return goes_outward ? bits + (error < 0 ? 1 : 0) : bits - (error > 0 ? 1 : 0);
}

Bits largest_real(const Type& type) {
  return type.kind == Type::Kind::e4m3 ? 0x7e : nearest(INFINITY, type) - 1;
}

double flushed(double value, const Type& type) {
  const double least_normal = type.kind == Type::Kind::f16   ? 0x1p-14
                              : type.kind == Type::Kind::f64 ? 0x1p-1022
                                                             : 0x1p-126;
  return std::abs(value) < least_normal ? std::copysign(0.0, value) : value;
}

double sum_to_odd(double a, double b, Rounding rounding) {
  const double sum = a + b;
  if (sum == 0 && rounding == Rounding::down) return -(-a - b);
  const double from_b = sum - a, error = (a - (sum - from_b)) + (b - from_b);
  const Bits bits = std::bit_cast<Bits>(sum);
  if (!std::isfinite(sum) || error == 0 || (bits & 1) != 0) return sum;
  return std::bit_cast<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

RealRules RealRules::of(Instruction& instruction, const Type& type) {
  const std::string_view mode = instruction.take_any({"rn", "rz", "rm", "rp"});
  return {&type,
          mode == "rz"   ? Rounding::zero
          : mode == "rm" ? Rounding::down
          : mode == "rp" ? Rounding::up
                         : Rounding::nearest,
          instruction.take("ftz"), instruction.take("sat"), instruction.take("relu")};
}

Bits RealRules::out(double value) const {
  if (saturates) value = value > 0 ? std::min(value, 1.0) : 0;
  if (rectifies && value <= 0) value = 0;
  const Bits bits = encode_real(value, *type, rounding);
  return flushes && flushed(decode_real(bits, *type), *type) == 0 ? bits & ~low_bits(type->bits - 1)
                                                                  : bits;
}

}  // namespace consistency::cuda::ptx
