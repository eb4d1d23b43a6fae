#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "libconsistency/core/text.hpp"

namespace consistency {

/// One narrow way in which a correct kernel may be less accurate than its reference. A context
/// names them in "allow" and "forbid". docs/freedoms.md says what each adds to a bound.
enum class Freedom {
  tensor_cores,
  stored_intermediates,
  stored_scores,
  rounded_quotient,
  rounded_angles,
  border_slope,
  polynomial_erf,
  fast_math,
  stochastic_rounding,
  softmax_from_lse,
  sigmoid_via_tanh,
  tanh_via_exp,
  one_pass_variance,
  narrow_partial_sums,
  fast_fp8_sums,
};

struct FreedomInfo {
  Freedom freedom;
  bool is_default;  ///< Mainstream libraries take it.
  std::string_view name;
  std::string_view text;  ///< What the kernel does, as a noun phrase.
};

inline constexpr std::array<FreedomInfo, 15> freedom_table = [] {
  using enum Freedom;
  // clang-format off
  return std::array<FreedomInfo, 15>{{
    {tensor_cores,         true,  "tensor_cores",         "sums that truncate, as tensor cores' do"},
    {stored_intermediates, true,  "stored_intermediates", "intermediate values kept in the storage type"},
    {stored_scores,        true,  "stored_scores",        "scores or a scaled query kept in the storage type"},
    {rounded_quotient,     true,  "rounded_quotient",     "the floor of a rounded quotient"},
    {rounded_angles,       true,  "rounded_angles",       "rotary angles computed in the accumulate type"},
    {border_slope,         true,  "border_slope",         "the other slope at a sampler's outer border"},
    {polynomial_erf,       true,  "polynomial_erf",       "a polynomial in place of erf"},
    {fast_math,            false, "fast_math",            "CUDA's fast intrinsics"},
    {stochastic_rounding,  false, "stochastic_rounding",  "stochastic rounding"},
    {softmax_from_lse,     false, "softmax_from_lse",     "a softmax that subtracts the whole log-sum-exp"},
    {sigmoid_via_tanh,     false, "sigmoid_via_tanh",     "a sigmoid computed through tanh"},
    {tanh_via_exp,         false, "tanh_via_exp",         "a tanh computed through exp"},
    {one_pass_variance,    false, "one_pass_variance",    "a variance taken as E[x²] − E[x]²"},
    {narrow_partial_sums,  false, "narrow_partial_sums",  "partial sums added in 16 bits"},
    {fast_fp8_sums,        false, "fast_fp8_sums",        "fp8 sums that stay in the tensor core's 13 bits"},
  }};
  // clang-format on
}();

constexpr const FreedomInfo& info_of(Freedom freedom) {
  return freedom_table[static_cast<std::size_t>(freedom)];
}
constexpr std::string_view name_of(Freedom freedom) { return info_of(freedom).name; }

/// A set of freedoms.
class Freedoms {
 public:
  constexpr Freedoms() = default;
  constexpr Freedoms(std::initializer_list<Freedom> freedoms) {
    for (const Freedom freedom : freedoms) add(freedom);
  }
  static constexpr Freedoms defaults() {
    Freedoms set;
    for (const FreedomInfo& row : freedom_table) {
      if (row.is_default) set.add(row.freedom);
    }
    return set;
  }

  constexpr bool has(Freedom freedom) const { return (bits_ & bit(freedom)) != 0; }
  constexpr bool is_empty() const { return bits_ == 0; }
  constexpr void add(Freedom freedom) { bits_ |= bit(freedom); }

  bool operator==(const Freedoms&) const = default;
  constexpr Freedoms operator|(Freedoms other) const { return of_bits(bits_ | other.bits_); }
  constexpr Freedoms operator&(Freedoms other) const { return of_bits(bits_ & other.bits_); }
  constexpr Freedoms operator-(Freedoms other) const { return of_bits(bits_ & ~other.bits_); }
  constexpr void operator|=(Freedoms other) { bits_ |= other.bits_; }

  /// These two are in the table's order.
  std::vector<Freedom> list() const;
  Names names() const;

 private:
  static constexpr std::uint32_t bit(Freedom freedom) { return 1U << static_cast<int>(freedom); }
  static constexpr Freedoms of_bits(std::uint32_t bits) {
    Freedoms set;
    set.bits_ = bits;
    return set;
  }

  std::uint32_t bits_ = 0;
};

}  // namespace consistency
