#include "libconsistency/numbers/perturbed.hpp"

namespace consistency::reference {
namespace {

bool has_digits_for(double value, const FloatFormat& format) {
  const std::uint64_t surplus = (std::uint64_t{1} << (53 - format.digits)) - 1;
  return (std::bit_cast<std::uint64_t>(value) & surplus) == 0;
}

bool is_fp8_format(const FloatFormat& format) { return format.digits < 8; }

/// Other formulas may square a value, or multiply in another order. In f16 such sizes are ordinary.
double largest_ordinary(const FloatFormat& format) {
  if (format.max_exponent < 127) return format.largest() / 2;
  return format.max_exponent == 127 ? 0x1p60 : 0x1p400;
}

bool is_out_of_range(double value, const FloatFormat& format) {
  if (is_fp8_format(format)) return false;
  // The squares of the terms must fit in a double too.
  if (format.max_exponent > 127 && std::abs(value) < 0x1p-400) return true;
  // A mask may be the lowest value of its type. It counts only once it is multiplied.
  return value > largest_ordinary(format) || -value / 1.125 > format.largest();
}

double spacing_at(double stretched, FloatFormat format) {
  if (!is_fp8_format(format)) format.digits -= Perturbation::lost_bits;
  return format.ulp(stretched);
}

}  // namespace

Perturbation::Perturbation(const Arithmetic& promised, int run)
    : arithmetic(promised),
      accumulator(format_of(promised.accumulate)),
      run_(run),
      // Multiples of the golden ratio spread evenly, however few are taken.
      stretch_(1 + std::fmod(run * std::numbers::phi, 1)),
      largest_factor_(
          std::min(accumulator.largest() / factor_headroom, largest_ordinary(accumulator))) {}

/// A run computes a score the same way each time, so that it cancels exactly against its own
/// log-sum-exp. A kernel's two passes may not, and then differ by a rounding at the score's size.
void Perturbation::note_exponent(double terms) {
  const double tolerable = is_narrower(arithmetic.accumulate, DType::f32) ? 1 : 0x1p-9;
  has_left_range |= accumulator.unit_roundoff() * terms > tolerable;
}

double Perturbation::rounded(double value, FloatFormat format) {
  const double size = std::abs(value);
  if (size == 0 || !(size < INFINITY)) return value;
  has_left_range |= is_out_of_range(value, format);
  if (!rounds()) return value;
  // A double cannot simulate f64's own grid, so it gets a coarser one.
  format.digits = std::min(format.digits, 48);
  // Where the context does not allow a flush, each element's own bound catches it.
  const bool has_f32s_range = format.max_exponent >= 127;
  if (size < format.smallest_normal()) {
    if (has_f32s_range && departure() != 0) return 0;
    if (format.round(value) == value) return value;
  } else if (has_digits_for(value, format)) {
    return value;
  }
  const double spacing = spacing_at(value * stretch_, format);
  return std::rint(value * stretch_ / spacing) * spacing / stretch_;
}

double Perturbation::truncated(double value, const FloatFormat& format) const {
  if (!rounds() || !std::isfinite(value) || has_digits_for(value, format)) return value;
  const double spacing = spacing_at(value * stretch_, format);
  return std::trunc(value * stretch_ / spacing) * spacing / stretch_;
}

Perturbed Sum<Perturbed>::total(PartialSums* /*earlier*/) const {
  Perturbation& run = *total_.run_;
  if (count_ < 2) return total_.with(total_.value_, std::max(total_.squared_terms_, only_terms_));
  if (!run.rounds() || !std::isfinite(squares_)) return total_;
  double value = total_.value_;
  if (truncation_ != nullptr) {
    const double sigma = std::sqrt(truncation_->variance(count_, count_, value, squares_));
    value -= std::copysign(sigmas_allowed * sigma, value);
  }
  if (run.arithmetic.has_narrow_partial_sums()) {
    const double size = std::sqrt(narrow_partial_squares(count_, value, squares_));
    value += run.rounded(size, format_of(run.arithmetic.dtype)) - size;
  }
  return total_.with(value, total_.squared_terms_);
}

}  // namespace consistency::reference
