#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

// The element types of quantised tensors, for storage only. Each rounds to nearest as it is made.
// One of four bits takes a byte here, and is packed only for a kernel or a file.
namespace consistency {

/// It saturates, and NaN becomes zero.
template <class Held, int Width = 8 * sizeof(Held)>
class SmallInt {
 public:
  static constexpr std::int64_t highest = (std::int64_t{1} << (Width - std::is_signed_v<Held>)) - 1;
  static constexpr std::int64_t lowest = std::is_signed_v<Held> ? -highest - 1 : 0;

  SmallInt() = default;
  explicit SmallInt(double value)
      : value_(static_cast<Held>(
            std::isnan(value) ? 0 : std::rint(std::clamp<double>(value, lowest, highest)))) {}

  explicit operator double() const { return value_; }
  explicit operator float() const { return static_cast<float>(value_); }

 private:
  Held value_;
};

/// A sign, and one of eight sizes. It saturates, and has no NaN.
class E2M1 {
 public:
  E2M1() = default;
  explicit E2M1(double value) : bits_(std::signbit(value) ? sign_bit : 0) {
    for (std::size_t below = 0; below + 1 < sizes.size(); ++below) {
      const double middle = (sizes[below] + sizes[below + 1]) / 2;
      bits_ += std::abs(value) > middle || (std::abs(value) == middle && below % 2 == 1) ? 1 : 0;
    }
  }

  explicit operator double() const { return sizes[bits_ & 7] * ((bits_ & sign_bit) != 0 ? -1 : 1); }
  explicit operator float() const { return static_cast<float>(static_cast<double>(*this)); }

 private:
  static constexpr std::array<double, 8> sizes{0, 0.5, 1, 1.5, 2, 3, 4, 6};
  static constexpr std::uint8_t sign_bit = 8;

  std::uint8_t bits_;
};

/// A power of two, or NaN. It has no sign and no zero.
class E8M0 {
 public:
  E8M0() = default;
  explicit E8M0(double value) {
    const auto nearest =
        static_cast<int>((std::bit_cast<std::uint64_t>(std::abs(value)) + (1ULL << 51)) >> 52);
    bits_ = static_cast<std::uint8_t>(value >= 0 ? std::clamp(nearest - 1023 + bias, 0, nan) : nan);
  }

  explicit operator double() const { return bits_ == nan ? NAN : std::ldexp(1.0, bits_ - bias); }
  explicit operator float() const { return static_cast<float>(static_cast<double>(*this)); }

 private:
  static constexpr int bias = 127, nan = 255;

  std::uint8_t bits_;
};

}  // namespace consistency
