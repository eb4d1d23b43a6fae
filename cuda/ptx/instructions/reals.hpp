#pragma once

#include <cmath>

#include "cuda/ptx/instruction.hpp"

// PTX's floats. Every one of them is a double exactly, so instructions compute in doubles and then
// round once.
namespace consistency::cuda::ptx {

enum class Rounding { nearest, zero, down, up };

inline float as_f32(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
/// A device gives one NaN, whatever the operands held.
inline Bits f32_bits(float value) {
  return value != value ? 0x7fffffff : std::bit_cast<std::uint32_t>(value);
}

/// Element `index` of a packed value.
double decode_real(Bits packed, const Type& type, unsigned index = 0);
/// One element.
Bits encode_real(double value, const Type& type, Rounding rounding = Rounding::nearest);
/// The largest finite value, as an element.
Bits largest_real(const Type& type);
/// Zero for a value that is subnormal in `type`, with its sign.
double flushed(double value, const Type& type);

/// a + b, but odd in its last bit if it is inexact. Rounding that to a narrower type is then right
/// in every mode.
double sum_to_odd(double a, double b, Rounding rounding);

/// The modifiers that most instructions on floats take.
struct RealRules {
  const Type* type;
  Rounding rounding = Rounding::nearest;
  bool flushes = false;    ///< .ftz
  bool saturates = false;  ///< .sat, to [0, 1]
  bool rectifies = false;  ///< .relu

  static RealRules of(Instruction& instruction, const Type& type);

  bool is_plain_f32() const {
    return type->kind == Type::Kind::f32 && rounding == Rounding::nearest && !flushes && !saturates;
  }
  double in(Bits packed, unsigned index = 0) const {
    const double value = decode_real(packed, *type, index);
    return flushes ? flushed(value, *type) : value;
  }
  Bits out(double value) const;
};

}  // namespace consistency::cuda::ptx
