#include "libconsistency/core/tensor_core.hpp"

#include "libconsistency/core/dtype.hpp"

namespace consistency {
namespace {

/// The exponent that `format` stores for `value`. All its subnormal numbers share one.
int stored_exponent(double value, const FloatFormat& format) {
  const auto biased = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52 & 0x7ff);
  return std::max(biased - 1023, format.min_exponent);
}

float sum_block(const TensorCore& core, std::span<const float> a, std::span<const float> b, float c,
                const TensorCore::Formats& formats) {
  const bool is_f16 = formats.sum == format_of(DType::f16);
  int largest = (is_f16 ? 4 : -108) - core.aligned_bits;
  if (c != 0) largest = std::max(largest, stored_exponent(c, formats.sum));
  double unaligned = c;
  for (std::size_t k = 0; k < a.size(); ++k) {
    unaligned += double{a[k]} * b[k];
    // A product is not normalised, so its significand may reach 4.
    if (a[k] != 0 && b[k] != 0)
      largest =
          std::max(largest, stored_exponent(a[k], formats.a) + stored_exponent(b[k], formats.b));
  }
  if (!std::isfinite(unaligned)) return static_cast<float>(unaligned);

  const double steps_in_one = normal_power(core.aligned_bits - largest);
  auto steps = static_cast<std::int64_t>(c * steps_in_one);
  for (std::size_t k = 0; k < a.size(); ++k)
    steps += static_cast<std::int64_t>(double{a[k]} * b[k] * steps_in_one);
  const double sum = static_cast<double>(steps) / steps_in_one;
  if (is_f16) return static_cast<float>(formats.sum.round(sum));
  const double spacing = normal_power(stored_exponent(sum, formats.sum) - core.sum_bits);
  return static_cast<float>(std::trunc(sum / spacing) * spacing);
}

float sum_through_f16(const TensorCore& core, std::span<const float> a, std::span<const float> b,
                      float c, const FloatFormat& sum_format) {
  float sum = 0;
  for (const std::size_t half : {0, 1}) {
    std::array<float, 16> left{}, right{};
    for (std::size_t k = 0; k < a.size(); ++k) {
      if (k / 2 % 2 != half) continue;
      left[k / 4 * 2 + k % 2] = a[k];
      right[k / 4 * 2 + k % 2] = b[k];
    }
    sum = sum_block(core, left, right, sum,
                    {format_of(DType::f16), format_of(DType::f16), sum_format});
  }
  return static_cast<float>(sum_format.round(double{sum} + c));
}

}  // namespace

float TensorCore::multiply_add(std::span<const float> a, std::span<const float> b, float c,
                               const Formats& formats) const {
  const std::size_t length = route == Route::native ? block : 2 * block;
  for (std::size_t first = 0; first < a.size(); first += length) {
    const std::size_t count = std::min(length, a.size() - first);
    const std::span left = a.subspan(first, count), right = b.subspan(first, count);
    c = route == Route::native ? sum_block(*this, left, right, c, formats)
                               : sum_through_f16(*this, left, right, c, formats.sum);
  }
  return c;
}

}  // namespace consistency
