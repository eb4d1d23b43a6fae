#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace consistency {

/// An IEEE-style float of 8 or 16 bits, for storage only: arithmetic happens in a wider type.
/// Without `HasInfinity` the top exponent holds numbers too, and only all ones is NaN.
template <class Bits, int FractionBits, bool HasInfinity = true>
class SmallFloat {
 public:
  SmallFloat() = default;

  /// Rounds to nearest, ties to even, in one step. Going through float would round twice.
  constexpr explicit SmallFloat(double value)
      : bits_(static_cast<Bits>((std::bit_cast<std::uint64_t>(value) >> 63) * sign_bit |
                                round(std::bit_cast<std::uint64_t>(value) << 1 >> 1))) {}

  constexpr explicit operator float() const {
    const std::uint32_t sign = (bits_ & sign_bit) << (32 - width);
    const std::uint32_t magnitude = bits_ & ~sign_bit;
    std::uint32_t wide = magnitude << (23 - FractionBits);
    if constexpr (bias != float_bias) {
      if (magnitude >= overflow) {
        wide |= 0x7f800000U;
      } else if (magnitude >> FractionBits != 0) {
        wide += (float_bias - bias) << 23;
      } else {
        constexpr float spacing = 1.0F / (1 << (bias - 1 + FractionBits));
        wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * spacing);
      }
    }
    return std::bit_cast<float>(sign | wide);
  }

  constexpr explicit operator double() const { return static_cast<float>(*this); }

 private:
  static constexpr int width = std::numeric_limits<Bits>::digits;
  static constexpr int float_bias = 127;
  static constexpr int bias = (1 << (width - 2 - FractionBits)) - 1;
  static constexpr std::uint32_t sign_bit = 1U << (width - 1);
  /// The smallest bit pattern, without the sign, that is not a finite number.
  static constexpr std::uint32_t overflow =
      HasInfinity ? (sign_bit - 1) >> FractionBits << FractionBits : sign_bit - 1;

  static constexpr std::uint64_t round(std::uint64_t magnitude) {
    constexpr std::uint64_t hidden_bit = std::uint64_t{1} << 52;
    if (magnitude > 0x7ff * hidden_bit) return overflow | 1U << (FractionBits - 1);

    const int above_subnormal = static_cast<int>(magnitude >> 52) - 1023 - (1 - bias);
    const int dropped = 52 - FractionBits - (above_subnormal < 0 ? above_subnormal : 0);
    if (dropped > 53) return 0;
    const std::uint64_t significand = (magnitude & (hidden_bit - 1)) | hidden_bit;
    const std::uint64_t half = std::uint64_t{1} << (dropped - 1);
    const std::uint64_t kept = (significand + half - 1 + (significand >> dropped & 1)) >> dropped;
    if (above_subnormal < 0) return kept;
    // A carry out of the significand lands in the exponent.
    const std::uint64_t rounded = kept + (std::uint64_t(above_subnormal) << FractionBits);
    return rounded < overflow ? rounded : overflow;
  }

  Bits bits_;
};

using F16 = SmallFloat<std::uint16_t, 10>;
using BF16 = SmallFloat<std::uint16_t, 7>;
using E4M3 = SmallFloat<std::uint8_t, 3, false>;
using E5M2 = SmallFloat<std::uint8_t, 2>;

}  // namespace consistency
