#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "libconsistency/core/shape.hpp"

namespace consistency::ops::quantize {

/// Where the parts of one of ggml's blocks lie in its bytes. Element k stands for
/// `d * sub_scale(k) * (code(k) - zero) + m * sub_offset(k)`, where d and m are f16.
struct GgmlType {
  enum class Kind { q4, q5, q8, q4_k, q6_k };
  static constexpr Index absent = -1;
  static constexpr Index most_bytes = 210;

  std::string_view name;
  Kind kind;
  Index length, bytes;
  Index d_at, m_at, codes_at;
  int zero;
  Index sub_length;  ///< The elements that share a scale.

  using Bytes = std::span<const std::uint8_t>;

  /// The others are made by a search, whose result no specification fixes.
  constexpr bool has_one_quantizer() const { return length == 32; }
  constexpr int lowest_code() const { return kind == Kind::q8 ? -127 : 0; }
  constexpr int highest_code() const {
    return kind == Kind::q8 ? 127 : kind == Kind::q5 ? 31 : kind == Kind::q6_k ? 63 : 15;
  }
  /// The element whose low four bits share a byte with those of `k`.
  constexpr Index nibble_partner(Index k) const {
    return k ^ (kind == Kind::q8 ? 0 : kind == Kind::q4_k ? 32 : kind == Kind::q6_k ? 64 : 16);
  }

  static std::uint16_t half_at(Bytes block, Index place) {
    return static_cast<std::uint16_t>(block[place] | block[place + 1] << 8);
  }

  int code(Bytes block, Index k) const {
    const Bytes codes = block.subspan(codes_at);
    switch (kind) {
      case Kind::q8: return (codes[k] ^ 0x80) - 0x80;
      case Kind::q4_k: return codes[k / 64 * 32 + k % 32] >> k / 32 % 2 * 4 & 15;
      case Kind::q6_k:
        return (codes[k / 128 * 64 + k % 64] >> k / 64 % 2 * 4 & 15) |
               (codes[128 + k / 128 * 32 + k % 32] >> k / 32 % 4 * 2 & 3) << 4;
      default: {
        const int fifth = kind == Kind::q5 ? block[codes_at - 4 + k / 8] >> k % 8 & 1 : 0;
        return (codes[k % 16] >> k / 16 * 4 & 15) | fifth << 4;
      }
    }
  }

  int sub_scale(Bytes block, Index k) const {
    if (kind == Kind::q6_k) return (block[192 + k / 16] ^ 0x80) - 0x80;
    return kind == Kind::q4_k ? six_bits(block, k / 32, 0) : 1;
  }
  int sub_offset(Bytes block, Index k) const {
    return kind == Kind::q4_k ? -six_bits(block, k / 32, 1) : 1;
  }

  /// These two are for a block that starts as zeros, of a type that has one quantiser.
  static void put_half(std::span<std::uint8_t> block, Index place, std::uint32_t bits) {
    block[place] = bits & 255;
    block[place + 1] = bits >> 8 & 255;
  }
  void put_code(std::span<std::uint8_t> block, Index k, int value) const {
    if (kind == Kind::q8) {
      block[codes_at + k] = value & 255;
      return;
    }
    block[codes_at + k % 16] |= (value & 15) << k / 16 * 4;
    if (kind == Kind::q5) block[codes_at - 4 + k / 8] |= (value >> 4 & 1) << k % 8;
  }

 private:
  /// q4_K keeps eight scales (`which` is 0) and eight minimums (1) in twelve bytes.
  static int six_bits(Bytes block, Index part, Index which) {
    const int own = block[4 + 4 * which + part % 4];
    return part < 4 ? own & 63 : (block[12 + part % 4] >> 4 * which & 15) | own >> 6 << 4;
  }
};

inline constexpr std::array<GgmlType, 7> ggml_types = [] {
  using enum GgmlType::Kind;
  constexpr Index absent = GgmlType::absent;
  // clang-format off
  return std::array<GgmlType, 7>{{
    {"q4_0", q4,   32,  18,  0,   absent, 2,  8,  32},
    {"q4_1", q4,   32,  20,  0,   2,      4,  0,  32},
    {"q5_0", q5,   32,  22,  0,   absent, 6,  16, 32},
    {"q5_1", q5,   32,  24,  0,   2,      8,  0,  32},
    {"q8_0", q8,   32,  34,  0,   absent, 2,  0,  32},
    {"q4_K", q4_k, 256, 144, 0,   2,      16, 0,  32},
    {"q6_K", q6_k, 256, 210, 208, absent, 0,  32, 16},
  }};
  // clang-format on
}();

}  // namespace consistency::ops::quantize
