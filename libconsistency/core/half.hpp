#pragma once

#include <bit>
#include <cstdint>

namespace consistency {

/// A 16-bit IEEE-style float, for storage only: arithmetic happens in a wider type.
template <int FractionBits>
class Float16 {
 public:
  Float16() = default;

  /// Rounds to nearest, ties to even, in one step. Going through float would round twice.
  explicit Float16(double value) {
    const auto wide = std::bit_cast<std::uint64_t>(value);
    bits_ = static_cast<std::uint16_t>((wide >> 48 & sign_bit) | round(wide << 1 >> 1));
  }

  explicit operator float() const {
    const std::uint32_t sign = (bits_ & sign_bit) << 16;
    const std::uint32_t magnitude = bits_ & ~sign_bit;
    std::uint32_t wide = magnitude << (23 - FractionBits);
    if constexpr (bias != float_bias) {
      if (magnitude >= infinity) {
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

  explicit operator double() const { return static_cast<float>(*this); }

 private:
  static constexpr int float_bias = 127;
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr std::uint32_t sign_bit = 0x8000;
  static constexpr std::uint32_t infinity = 0x7fffU >> FractionBits << FractionBits;

  static std::uint64_t round(std::uint64_t magnitude) {
    constexpr std::uint64_t hidden_bit = std::uint64_t{1} << 52;
    if (magnitude > 0x7ff * hidden_bit) return infinity | 1U << (FractionBits - 1);
    const int exponent = static_cast<int>(magnitude >> 52) - 1023;
    if (exponent > bias) return infinity;

    const int above_subnormal = exponent - (1 - bias);
    const int dropped = 52 - FractionBits - (above_subnormal < 0 ? above_subnormal : 0);
    if (dropped > 53) return 0;
    const std::uint64_t significand = (magnitude & (hidden_bit - 1)) | hidden_bit;
    const std::uint64_t half = std::uint64_t{1} << (dropped - 1);
    const std::uint64_t kept = (significand + half - 1 + (significand >> dropped & 1)) >> dropped;
    // A carry out of the significand lands in the exponent, up to infinity.
    return above_subnormal < 0 ? kept : kept + (std::uint64_t(above_subnormal) << FractionBits);
  }

  std::uint16_t bits_;
};

using F16 = Float16<10>;
using BF16 = Float16<7>;

}  // namespace consistency
