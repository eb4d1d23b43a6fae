#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace consistency::cuda::ptx {

/// One lane of a register. What lies above the bits of a value's type means nothing.
using Bits = std::uint64_t;

constexpr Bits low_bits(unsigned count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }

/// A type of PTX, such as .s32 or .f16x2.
struct Type {
  enum class Kind { predicate, bits, natural, integer, f16, bf16, tf32, f32, f64, e4m3, e5m2 };

  std::string_view name;
  Kind kind;
  unsigned bits;       ///< Of one element.
  unsigned count = 1;  ///< The elements that are packed together.

  constexpr unsigned width() const { return bits * count; }
  constexpr unsigned bytes() const { return (width() + 7) / 8; }
  constexpr bool is_real() const { return kind >= Kind::f16; }
  constexpr bool is_signed() const { return kind == Kind::integer; }

  /// Element `index` of a packed value, with an integer's sign extended.
  constexpr Bits element(Bits packed, unsigned index = 0) const {
    const Bits sign = is_signed() ? Bits{1} << (bits - 1) : 0;
    return ((packed >> index * bits & low_bits(bits)) ^ sign) - sign;
  }
};

inline constexpr auto types = [] {
  using enum Type::Kind;
  // clang-format off
  return std::to_array<Type>({
    {"pred", predicate, 1},
    {"b8", bits, 8}, {"b16", bits, 16}, {"b32", bits, 32}, {"b64", bits, 64},
    {"u2", natural, 2}, {"u4", natural, 4}, {"u8", natural, 8}, {"u16", natural, 16},
    {"u32", natural, 32}, {"u64", natural, 64}, {"u16x2", natural, 16, 2},
    {"s2", integer, 2}, {"s4", integer, 4}, {"s8", integer, 8}, {"s16", integer, 16},
    {"s32", integer, 32}, {"s64", integer, 64}, {"s16x2", integer, 16, 2},
    {"f16", f16, 16}, {"f16x2", f16, 16, 2}, {"bf16", bf16, 16}, {"bf16x2", bf16, 16, 2},
    {"tf32", tf32, 32}, {"f32", f32, 32}, {"f64", f64, 64},
    {"e4m3", e4m3, 8}, {"e4m3x2", e4m3, 8, 2}, {"e5m2", e5m2, 8}, {"e5m2x2", e5m2, 8, 2},
  });
  // clang-format on
}();

/// Null if there is none of that name.
constexpr const Type* find_type(std::string_view name) {
  for (const Type& type : types) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

inline constexpr Type pred = *find_type("pred"), b32 = *find_type("b32"), b64 = *find_type("b64"),
                      s32 = *find_type("s32"), f16 = *find_type("f16"), f32 = *find_type("f32"),
                      f64 = *find_type("f64");

enum class Space { generic, reg, param, local, shared, global, constant };

}  // namespace consistency::cuda::ptx
