#pragma once

#include <vector>

#include "libconsistency/numbers/tracked.hpp"
#include "libconsistency/numbers/truncation.hpp"

namespace consistency::reference {

/// What a detailed sum keeps of its terms.
struct SumDetail {
  ErrorDetail error;
  std::vector<long double> terms;
  long double leading_variance = 0;  ///< Of the term whose origin `error` has,
  long double leading_size = 0;      ///< and that term's size.

  void add(long double value, long double variance, const ErrorDetail& detail);
};

/// Bounds the rounding of a sum in any reasonable order: sequential, in lanes, pairwise, shuffled.
template <class Real, bool Detailed>
class Sum<Tracked<Real, Detailed>> {
 public:
  using Number = Tracked<Real, Detailed>;

  explicit Sum(const Number& zero, const Truncation* truncation = nullptr)
      : tracker_(zero.tracker_), truncation_(truncation) {}

  void operator+=(const Number& term) {
    if (term.value_ == 0 && term.is_exact()) return;
    ++count_;
    value_ += term.value_;
    squares_ += term.value_ * term.value_;
    positives_ += std::max<Real>(term.value_, 0);
    negatives_ -= std::min<Real>(term.value_, 0);
    variance_ += term.variance_;
    if constexpr (Detailed) detail_.add(term.value_, term.variance_, term.detail_);
    if (term.alternatives_) add_alternatives(term);
  }

  void add_product(const Number& a, const Number& b) {
    ++products_;
    if (truncation_ != nullptr) variance_ += truncation_->misalignment_variance(a.value_, b.value_);
    if (tracker_->arithmetic.tf32) return add_tf32_product(a, b);
    *this += a * b;
  }

  void update_atomically(const Number& term) { *this += term; }

  /// A GPU's f32 atomicAdd flushes subnormal terms and totals to zero.
  void allow_atomic_flush() {
    if (tracker_->arithmetic.accumulate == DType::f64) return;
    const Real lost = 2 * static_cast<Real>(count_) * format_of(DType::f32).smallest_normal();
    variance_ += lost * lost / (sigmas_allowed * sigmas_allowed);
  }

  double magnitude() const { return static_cast<double>(std::sqrt(squares_)); }
  Number total(PartialSums* earlier = nullptr) const;

 private:
  /// How far one ambiguity, or a term with several, can move the total down and up.
  struct Shift {
    Real down, up;
    AmbiguityId ambiguity;
    bool gap;
  };

  Real magnitudes() const { return positives_ + negatives_; }
  void add_alternatives(const Number& term);
  void add_tf32_product(const Number& a, const Number& b);
  Real ordering_variance(PartialSums* earlier) const;
  void allow_truncation(Number& total) const;
  void allow_narrow_partial_sums(Number& total) const;
  void apply_shifts(Number& total) const;
  void allow_partial_overflow(Number& total) const;

  Tracker* tracker_;
  const Truncation* truncation_;
  Index count_ = 0;     ///< Of the terms that are not zero.
  Index products_ = 0;  ///< Zero or not.
  Real value_ = 0;
  Real squares_ = 0;
  Real positives_ = 0;
  Real negatives_ = 0;       ///< Their magnitudes.
  Real more_positives_ = 0;  ///< What each may gain, as the terms' branches go the other way.
  Real more_negatives_ = 0;
  Real variance_ = 0;
  Real tf32_bias_ = 0;
  std::vector<Shift> shifts_;
  [[no_unique_address]] std::conditional_t<Detailed, SumDetail, std::monostate> detail_;
};

}  // namespace consistency::reference
