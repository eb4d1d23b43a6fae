#pragma once

#include "libconsistency/numbers/screen.hpp"
#include "libconsistency/numbers/truncation.hpp"

namespace consistency::reference {

/// What a kernel's sums may do beyond rounding each addition. The screen's numbers are too small to
/// carry their arithmetic, so its sums get this from NodeArgs.
struct SumRules {
  double rounding = 0;  ///< The variance of rounding 1 in the accumulate type.
  Truncation truncation = {};
  bool tf32 = false;
  double part_rounding = 0;  ///< Under narrow_partial_sums, the variance of rounding a part of 1.

  bool has_rare_ones() const { return tf32 || part_rounding > 0; }

  static SumRules of(const Arithmetic& arithmetic, const std::optional<Truncation>& truncation) {
    return {rounding_variance(format_of(arithmetic.accumulate).unit_roundoff()),
            truncation.value_or(Truncation()), arithmetic.tf32,
            arithmetic.has_narrow_partial_sums()
                ? rounding_variance(format_of(arithmetic.dtype).unit_roundoff())
                : 0};
  }
};

template <class Held>
class Sum<Screened<Held>> {
 public:
  using Number = Screened<Held>;
  using Real = typename Number::Real;

  /// All that a screened sum needs of its terms.
  struct Totals {
    double count = 0;  ///< Of the terms that are not zero.
    Real value = 0;
    double squares = 0;
    double variance = 0;
    double tf32_bias = 0;
    /// Terms whose truncation is left out. Its rule is the one that could grow too wide where
    /// `squares` is too small.
    double untruncated = 0;
  };

  explicit Sum(Number /*zero*/) : rules_(&plain_rules) {}
  /// `rules` must outlive it.
  explicit Sum(const SumRules& rules, const Totals& totals = {})
      : rules_(&rules), totals_(totals) {}

  [[gnu::always_inline]] void operator+=(Number term) {
    totals_.count += term.value() != 0 ? 1 : 0;
    totals_.value += term.value();
    totals_.squares += static_cast<double>(term.value() * term.value());
    totals_.variance += term.variance();
  }
  [[gnu::always_inline]] void add_product(Number a, Number b) {
    if (rules_->tf32) [[unlikely]]
      return add_tf32_product(a, b);
    *this += a * b;
  }
  void update_atomically(Number term) { *this += term; }
  void allow_atomic_flush() {}

  /// The same for many terms, in vector code.
  void add_each(std::span<const Number> terms);
  void add_products(std::span<const Number> left, std::span<const Number> right);

  const SumRules& rules() const { return *rules_; }
  double magnitude() const { return std::sqrt(totals_.squares); }
  Number total(PartialSums* /*earlier*/ = nullptr) const {
    if (rules_->has_rare_ones()) return total_with<true, true>();
    return rules_->truncation.term_step > 0 ? total_with<true, false>()
                                            : total_with<false, false>();
  }
  /// Without a choice of rules in it, for vector code. A rule that is off adds nothing.
  template <bool Truncates, bool HasRareRules>
  Number total_with() const {
    const double count = totals_.count, squares = totals_.squares;
    const auto value = static_cast<double>(totals_.value);
    double added = rules_->rounding * expected_partial_squares(count, value, squares);
    if constexpr (Truncates)
      added += rules_->truncation.variance(count - totals_.untruncated, count, value, squares);
    if constexpr (HasRareRules)
      added += rules_->part_rounding * narrow_partial_squares(count, value, squares);
    const double variance = totals_.variance + (count > 1 ? added : 0);
    return {totals_.value,
            HasRareRules ? variance_with_bias(variance, totals_.tf32_bias) : variance};
  }

 private:
  static constexpr SumRules plain_rules{Number::rounding};

  void add_tf32_product(Number a, Number b);
  template <class Term>
  void add_in_lanes(Index count, Term term);

  const SumRules* rules_;
  Totals totals_;
};

/// The largest value, as an exact number. NaN if there is one.
template <class N>
N largest_of(std::span<const N> numbers);

}  // namespace consistency::reference
