#include "libconsistency/core/tensor_core.hpp"

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/core/vectorised.hpp"

namespace consistency {
namespace {

template <std::size_t Width>
using Row = std::array<float, Width>;

/// 2 to the exponent that `format` stores for `value`, or 0 for 0. All its subnormal numbers share
/// one.
double stored_binade(double value, double smallest_normal) {
  return value == 0 ? 0 : std::max(binade_of(value), smallest_normal);
}

/// Every step is exact in doubles, and has no branch, so the columns go side by side.
template <std::size_t Width>
void sum_block(const TensorCore& core, std::span<const float> a, std::span<const Row<Width>> b,
               Row<Width>& c, const TensorCore::Formats& formats) {
  const bool is_f16 = formats.sum == format_of(DType::f16);
  const double least_b = formats.b.smallest_normal(), least_sum = formats.sum.smallest_normal();
  std::array<double, Width> largest, unaligned, steps_in_one, steps;
  for (std::size_t n = 0; n < Width; ++n) {
    largest[n] = std::max(normal_power((is_f16 ? 4 : -108) - core.aligned_bits),
                          stored_binade(c[n], least_sum));
    unaligned[n] = c[n];
  }
  for (std::size_t k = 0; k < a.size(); ++k) {
    const double left = a[k], binade = stored_binade(left, formats.a.smallest_normal());
#pragma omp simd
    for (std::size_t n = 0; n < Width; ++n) {
      unaligned[n] += left * b[k][n];
      // A product is not normalised, so its significand may reach 4.
      const double product = binade * stored_binade(b[k][n], least_b);
      largest[n] = product > largest[n] ? product : largest[n];
    }
  }
  for (std::size_t n = 0; n < Width; ++n) {
    steps_in_one[n] = normal_power(core.aligned_bits) / largest[n];
    steps[n] = 0.0 + std::trunc(c[n] * steps_in_one[n]);
  }
  for (std::size_t k = 0; k < a.size(); ++k) {
#pragma omp simd
    for (std::size_t n = 0; n < Width; ++n)
      steps[n] += std::trunc(double{a[k]} * b[k][n] * steps_in_one[n]);
  }
  for (std::size_t n = 0; n < Width; ++n) steps[n] /= steps_in_one[n];
  if (is_f16) {
    for (double& sum : steps) sum = formats.sum.round(sum);
  } else {
    for (double& sum : steps) {
      const double spacing = std::max(binade_of(sum), least_sum) * normal_power(-core.sum_bits);
      sum = std::trunc(sum / spacing) * spacing;
    }
  }
  for (std::size_t n = 0; n < Width; ++n)
    c[n] = static_cast<float>(std::abs(unaligned[n]) < INFINITY ? steps[n] : unaligned[n]);
}

template <std::size_t Width>
void sum_through_f16(const TensorCore& core, std::span<const float> a,
                     std::span<const Row<Width>> b, Row<Width>& c, const FloatFormat& sum_format) {
  Row<Width> sum{};
  for (const std::size_t half : {0, 1}) {
    std::array<float, 16> left{};
    std::array<Row<Width>, 16> right{};
    for (std::size_t k = 0; k < a.size(); ++k) {
      if (k / 2 % 2 != half) continue;
      left[k / 4 * 2 + k % 2] = a[k];
      right[k / 4 * 2 + k % 2] = b[k];
    }
    sum_block<Width>(core, left, right, sum,
                     {format_of(DType::f16), format_of(DType::f16), sum_format});
  }
  for (std::size_t n = 0; n < Width; ++n)
    c[n] = static_cast<float>(sum_format.round(double{sum[n]} + c[n]));
}

template <std::size_t Width>
void sum_blocks(const TensorCore& core, std::span<const float> a, std::span<const Row<Width>> b,
                Row<Width>& c, const TensorCore::Formats& formats) {
  const bool is_native = core.route == TensorCore::Route::native;
  const std::size_t length = is_native ? core.block : 2 * core.block;
  for (std::size_t first = 0; first < a.size(); first += length) {
    const std::size_t count = std::min(length, a.size() - first);
    is_native
        ? sum_block(core, a.subspan(first, count), b.subspan(first, count), c, formats)
        : sum_through_f16(core, a.subspan(first, count), b.subspan(first, count), c, formats.sum);
  }
}

}  // namespace

float TensorCore::multiply_add(std::span<const float> a, std::span<const float> b, float c,
                               const Formats& formats) const {
  Row<1> sum{c};
  sum_blocks<1>(*this, a, {reinterpret_cast<const Row<1>*>(b.data()), b.size()}, sum, formats);
  return sum[0];
}

void TensorCore::multiply_add(std::span<const float> a, std::span<const Columns> b, Columns& c,
                              const Formats& formats) const {
  vectorised([&] { sum_blocks(*this, a, b, c, formats); });
}

}  // namespace consistency
