#include "libconsistency/numbers/truncation.hpp"

#include "libconsistency/core/tensor_core.hpp"

namespace consistency::reference {
namespace {

/// cuBLAS, CUTLASS and DeepGEMM move an fp8 sum to f32 this often, unless told to be fast.
constexpr double fp8_run = 128;

/// Narrower factors are widened to suit the widest.
std::optional<TensorCore::Operands> operands_for(DType widest, const Arithmetic& arithmetic) {
  using enum TensorCore::Operands;
  if (arithmetic.accumulate == DType::f64 || widest == DType::f64) return {};
  if (widest == DType::f32) return arithmetic.tf32 ? std::optional(tf32) : std::nullopt;
  return is_fp8(widest) ? fp8 : widest == DType::f16 ? f16 : bf16;
}

}  // namespace

std::optional<Truncation> Truncation::of(std::span<const DType> factors,
                                         const Arithmetic& arithmetic) {
  if (factors.empty()) return {};
  const std::optional<TensorCore::Operands> operands =
      operands_for(std::ranges::max(factors, is_narrower), arithmetic);
  if (!operands) return {};

  Truncation worst{.least_normal_factor = 1};
  double block_loss_for_each_term = 0;
  for (const TensorCore& core : tensor_cores) {
    if (core.operands != operands) continue;
    const double term_step = power_of_two(-core.aligned_bits);
    const double block_step = power_of_two(-core.sum_bits) - term_step;
    worst.term_step = std::max(worst.term_step, term_step);
    worst.block_step = std::max(worst.block_step, block_step);
    block_loss_for_each_term = std::max(block_loss_for_each_term, block_step / core.block);
  }
  worst.block = worst.block_step / block_loss_for_each_term;
  if (operands == TensorCore::Operands::fp8 && !arithmetic.freedoms.has(Freedom::fast_fp8_sums))
    worst.run = fp8_run;
  for (const DType factor : factors) {
    worst.least_normal_factor =
        std::min(worst.least_normal_factor, format_of(factor).smallest_normal());
  }
  return worst;
}

long double Truncation::variance_in_order(std::span<const long double> terms,
                                          long double typical) const {
  long double partial = 0, in_run = 0;
  long double random = 0, term_bias = 0, block_bias = 0;
  for (const long double term : terms) {
    if (++in_run > run) {
      partial = 0;
      in_run = 1;
    }
    const long double step = term_step * std::max(std::abs(partial), typical);
    const long double lost = std::min(std::abs(term), step);
    partial += term;
    random += rounding_variance(lost);
    term_bias += std::copysign(lost, term);
    block_bias += block_step / block * partial;
  }
  return random + bias_variance(std::abs(term_bias) + std::abs(block_bias));
}

}  // namespace consistency::reference
