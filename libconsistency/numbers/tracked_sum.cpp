#include "libconsistency/numbers/tracked_sum.hpp"

#include <algorithm>

namespace consistency::reference {

void SumDetail::add(long double value, long double variance, const ErrorDetail& detail) {
  terms.push_back(value);
  error.add_scaled(1, detail);
  if (variance <= leading_variance) return;
  leading_variance = variance;
  leading_size = std::abs(value);
  error.origin = detail.origin;
}

template <class Real, bool Detailed>
void Sum<Tracked<Real, Detailed>>::add_alternatives(const Number& term) {
  const auto offset = [&](Real end) { return end == term.value_ ? 0 : end - term.value_; };
  const Shift shift{offset(term.alternatives_.low), offset(term.alternatives_.high),
                    term.alternatives_.ambiguity, term.alternatives_.gap};

  if (std::isfinite(shift.up - shift.down)) {
    more_positives_ += std::max<Real>(term.alternatives_.high, 0) - std::max<Real>(term.value_, 0);
    more_negatives_ += std::min<Real>(term.value_, 0) - std::min<Real>(term.alternatives_.low, 0);
  }

  // Terms that one ambiguity moves together may cancel. They come close together, so a short look
  // back finds them.
  constexpr std::ptrdiff_t look_back = 8;
  const auto oldest = shifts_.rbegin() + std::min(look_back, std::ssize(shifts_));
  const auto same = std::find_if(shifts_.rbegin(), oldest, [&](const Shift& earlier) {
    return earlier.gap && shift.gap && earlier.ambiguity == shift.ambiguity;
  });
  if (same == oldest) return shifts_.push_back(shift);
  const Real jump = (same->down + same->up) + (shift.down + shift.up);
  same->down = std::min<Real>(jump, 0);
  same->up = std::max<Real>(jump, 0);
}

template <class Real, bool Detailed>
void Sum<Tracked<Real, Detailed>>::add_tf32_product(const Number& a, const Number& b) {
  const Number left = a.as_tf32(), right = b.as_tf32();
  const Number term = left * right;
  *this += term;
  // A factor that is truncated, and not rounded, loses up to this much on average.
  const int truncated = int{left.variance_ > a.variance_} + int{right.variance_ > b.variance_};
  tf32_bias_ += truncated * tf32_format.unit_roundoff() * term.value_;
}

template <class Real, bool Detailed>
void Sum<Tracked<Real, Detailed>>::allow_truncation(Number& total) const {
  const auto count = static_cast<Real>(count_);
  Real variance = truncation_->variance(count, static_cast<Real>(std::max(products_, count_)),
                                        value_, squares_);
  if constexpr (Detailed) {
    variance = std::max(variance,
                        truncation_->variance_in_order(
                            detail_.terms, truncation_->typical_partial(count, value_, squares_)));
    // Each such sum falls short, so a later sum of them does too.
    total.detail_.add_drift(static_cast<double>(std::copysign(std::sqrt(variance), value_)));
  }
  total.variance_ += variance;
}

template <class Real, bool Detailed>
void Sum<Tracked<Real, Detailed>>::allow_narrow_partial_sums(Number& total) const {
  const Arithmetic& arithmetic = tracker_->arithmetic;
  if (!arithmetic.stores_in_narrower_16_bits() || !tracker_->allows(Freedom::narrow_partial_sums))
    return;
  const FloatFormat format = format_of(arithmetic.dtype);
  const Real least = format.smallest_normal();
  const Real squares = narrow_partial_squares<Real>(count_, value_, squares_ + least * least);
  total.add_error(rounding_variance<Real>(format.unit_roundoff()) * squares, false);
}

template <class Real, bool Detailed>
Real Sum<Tracked<Real, Detailed>>::ordering_variance([[maybe_unused]] PartialSums* earlier) const {
  const Tracker& tracker = *tracker_;
  Real partial_squares = expected_partial_squares<Real>(count_, value_, squares_);
  Real bias = 0;
  if constexpr (Detailed) {
    PartialSums fresh;
    PartialSums& partials = earlier != nullptr ? *earlier : fresh;
    partials.catch_up(detail_.terms, tracker.format);
    partial_squares = std::max(partial_squares, partials.squares());
    bias = partials.drift();
  }
  const Real unit = tracker.unit_roundoff;
  // The drift is that of the true terms, and a kernel's own may round somewhat differently.
  return unit * unit * partial_squares / 3 + bias_variance(3 * bias);
}

template <class Real, bool Detailed>
void Sum<Tracked<Real, Detailed>>::apply_shifts(Number& total) const {
  const Real noise = total.sigma();
  Real negligible = 0;
  Real widest = -1;
  Index ambiguities = 0;
  Alternatives<Real> alternatives{value_, value_};
  for (const Shift& shift : shifts_) {
    const Real width = shift.up - shift.down;
    if (width <= noise) {
      negligible += width;
      continue;
    }
    alternatives.low += shift.down;
    alternatives.high += shift.up;
    alternatives.gap = ++ambiguities == 1 && shift.gap;
    if (!(width <= widest)) {
      widest = width;
      alternatives.ambiguity = shift.ambiguity;
    }
  }
  if (ambiguities > 0 && (std::isnan(alternatives.low) || std::isnan(alternatives.high))) {
    total = total.undecidable(alternatives.ambiguity);
    return;
  }

  total.alternatives_ = alternatives;
  const Real widened = noise + negligible / sigmas_allowed;
  if (negligible > 0) total.variance_ = widened * widened;
  if (ambiguities == 0) return;
  // The other outcomes are rounded too.
  const Real rounding = tracker_->unit_roundoff * (alternatives.high - alternatives.low);
  if (count_ > 1 && std::isfinite(rounding))
    total.variance_ += static_cast<Real>(count_) * rounding * rounding / 3;
  total.settle();
}

/// Some order adds all the positive terms first, or all the negative ones.
template <class Real, bool Detailed>
void Sum<Tracked<Real, Detailed>>::allow_partial_overflow(Number& total) const {
  const double largest = tracker_->largest;
  if (total.alternatives_ || magnitudes() > largest / 2) total.allow_overflow(largest);
  // The finite terms may then overflow against an infinite one.
  if (std::isinf(value_) && std::min(positives_, negatives_) > largest)
    total = total.undecidable(total.raise(Ambiguity::Kind::overflow));
  const Real upward = positives_ + more_positives_, downward = negatives_ + more_negatives_;
  if (upward + downward <= largest || !std::isfinite(magnitudes())) return;
  for (const Real sign : {1, -1}) {
    const Number overflowed = total.exactly(sign * std::numeric_limits<Real>::infinity());
    const bool is_allowed =
        overflowed.value_ == total.lowest() || overflowed.value_ == total.highest();
    if (is_allowed || (sign > 0 ? upward : downward) <= largest) continue;
    total = Number::either(total, overflowed, total.raise(Ambiguity::Kind::overflow));
  }
}

template <class Real, bool Detailed>
auto Sum<Tracked<Real, Detailed>>::total(PartialSums* earlier) const -> Number {
  Number total(*tracker_);
  total.value_ = value_;
  if (std::isfinite(value_)) {
    total.variance_ = variance_;
    if constexpr (Detailed) total.detail_ = detail_.error;
    if (count_ > 1) {
      total.add_error(ordering_variance(earlier), false);
      if (truncation_ != nullptr) allow_truncation(total);
      allow_narrow_partial_sums(total);
    }
    if (tf32_bias_ != 0) total.variance_ = variance_with_bias(total.variance_, tf32_bias_);
    if (tracker_->arithmetic.flush_subnormals && count_ > 1) {
      const Real lost = static_cast<Real>(count_) * tracker_->least_unflushed / sigmas_allowed;
      total.variance_ += lost * lost;
    }
    if constexpr (Detailed) {
      total.detail_.origin.add_up(static_cast<double>(detail_.leading_size),
                                  static_cast<double>(magnitudes()), static_cast<double>(value_));
    }
  }
  if (!shifts_.empty()) apply_shifts(total);
  allow_partial_overflow(total);
  return total;
}

template class Sum<Quick>;
template class Sum<QuickWide>;
template class Sum<Thorough>;

}  // namespace consistency::reference
