#pragma once

#include <vector>

#include "libconsistency/reference/tracked.hpp"

namespace consistency::reference {

/// Bounds the rounding of a sum in any reasonable order: sequential, in lanes, pairwise, shuffled.
template <class Real, bool Detailed>
class Sum<Tracked<Real, Detailed>> {
 public:
  using Number = Tracked<Real, Detailed>;

  void operator+=(const Number& term) {
    if (term.value_ == 0 && term.is_exact()) return;
    ++count_;
    value_ += term.value_;
    squares_ += term.value_ * term.value_;
    magnitudes_ += std::abs(term.value_);
    variance_ += term.variance_;
    if constexpr (Detailed) add_detail(term);
    if (term.swing_) add_swing(term);
  }

  Number total() const;

 private:
  /// How far one doubt, or a term with several, can move the total down and up.
  struct Shift {
    Real down, up;
    DoubtId doubt;
    bool gap;
  };

  struct Detail {
    ErrorDetail error;
    std::vector<Real> terms;
    Real leading_variance = 0;  ///< Of the term whose lineage `error` has,
    Real leading_size = 0;      ///< and that term's size.
  };

  void add_detail(const Number& term) requires Detailed;
  void add_swing(const Number& term);
  Real ordering_variance() const;
  void apply_shifts(Number& total) const;
  void allow_partial_overflow(Number& total) const;

  Index count_ = 0;
  Real value_ = 0;
  Real squares_ = 0;
  Real magnitudes_ = 0;
  Real variance_ = 0;
  std::vector<Shift> shifts_;
  [[no_unique_address]] std::conditional_t<Detailed, Detail, std::monostate> detail_;
};

}  // namespace consistency::reference
