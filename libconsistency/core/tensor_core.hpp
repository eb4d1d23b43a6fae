#pragma once

#include <array>
#include <span>
#include <string_view>

#include "libconsistency/core/float_format.hpp"

namespace consistency {

/// How one generation of NVIDIA's tensor cores sums the products of one type of operands.
///
/// Products are exact. A block of them and the accumulator are aligned to the largest exponent
/// among them, and each is truncated there. An f32 sum is then truncated again, so the errors add
/// up one way. An f16 sum rounds to nearest. docs/bounds.md has the sources.
struct TensorCore {
  enum class Operands { f16, bf16, tf32, fp8 };
  enum class Route {
    native,
    /// `mma.sync` from Hopper on widens fp8 to f16. It sums alternate pairs of 32 products in two
    /// blocks, and adds the accumulator last, rounding to nearest.
    through_f16,
  };

  std::string_view device;
  Operands operands;
  int block;         ///< The products that are summed at once.
  int aligned_bits;  ///< The fraction bits that they keep, under the largest exponent.
  int sum_bits = 23;
  Route route = Route::native;

  /// The formats of an instruction's two factors, and of its accumulator: f32 or f16.
  struct Formats {
    FloatFormat a, b, sum;
  };

  /// `c` plus the products of `a` and `b`, to the bit. Each value must be one of its format.
  float multiply_add(std::span<const float> a, std::span<const float> b, float c,
                     const Formats& formats) const;

  /// The same for eight columns of `b` at once.
  using Columns = std::array<float, 8>;
  void multiply_add(std::span<const float> a, std::span<const Columns> b, Columns& c,
                    const Formats& formats) const;
};

/// The A2, Ada and the L40S have the A100's rows, and the H200 and the B200 have the H100's 16-bit
/// and TF32 rows.
inline constexpr std::array<TensorCore, 12> tensor_cores = [] {
  using enum TensorCore::Operands;
  using enum TensorCore::Route;
  // clang-format off
  return std::array<TensorCore, 12>{{
    {"V100", f16,   4, 23},
    {"A100", f16,   8, 24},
    {"A100", bf16,  8, 24},
    {"A100", tf32,  4, 24},
    {"Ada",  fp8,  16, 13, 13},
    {"H100", f16,  16, 25},
    {"H100", bf16, 16, 25},
    {"H100", tf32,  8, 25},
    {"H100", fp8,  32, 13, 13},
    {"H100", fp8,  16, 25, 23, through_f16},
    {"B200", fp8,  32, 25},
    {"B200", fp8,  16, 25, 23, through_f16},
  }};
  // clang-format on
}();

}  // namespace consistency
