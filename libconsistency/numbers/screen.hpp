#pragma once

#include <utility>
#include <vector>

#include "libconsistency/graph/arithmetic.hpp"
#include "libconsistency/numbers/ambiguity.hpp"
#include "libconsistency/numbers/error_model.hpp"
#include "libconsistency/numbers/sum.hpp"
#include "libconsistency/numbers/truncation.hpp"

namespace consistency::reference {

/// The number of the solver's first and cheapest pass, for kernels that compute in f32: a value,
/// and a variance that is never above a tracked number's. It follows only the ordinary case. Near a
/// branch or the ends of the range it becomes *unsure*, as does whatever is computed from it, and
/// the next pass takes those elements.
class Screen {
 public:
  static constexpr bool tracks_error = true;
  /// The variance of rounding 1. It grows with the square of the value.
  static constexpr double rounding = rounding_variance(0x1p-24);
  /// Beyond this, an input might lead to overflow.
  static constexpr float largest_input = 0x1p30F;

  static bool suits(const Arithmetic& arithmetic) {
    constexpr Freedoms unknown_here{Freedom::fast_math, Freedom::stochastic_rounding,
                                    Freedom::narrow_partial_sums};
    return arithmetic.accumulate == DType::f32 && !arithmetic.tf32 &&
           !arithmetic.flush_subnormals && (arithmetic.freedoms & unknown_here).is_empty();
  }

  /// Zero.
  Screen() = default;
  Screen(double value, double variance) : value_(value), variance_(variance) {}

  static Screen exactly(double value) { return {value, 0}; }
  static Screen whole(Index value) { return exactly(static_cast<double>(value)); }
  static Screen constant(double value) {
    return rounded(value, 0).unless(!(std::abs(value) <= largest_input));
  }
  /// Minus infinity is a masked score, and nothing to be unsure of.
  static Screen given(double value) {
    return value == -INFINITY ? exactly(value) : constant(value);
  }
  static Screen estimated(double value, double /*sigma*/) { return exactly(value).unless(true); }

  double value() const { return value_; }
  /// Infinite or NaN where it is unsure.
  double variance() const { return variance_; }
  bool is_exact() const { return variance_ == 0; }

  friend Screen operator-(Screen a) { return {-a.value_, a.variance_}; }
  [[gnu::always_inline]] friend Screen operator+(Screen a, Screen b) { return a.combine<Add>(b); }
  [[gnu::always_inline]] friend Screen operator*(Screen a, Screen b) {
    return a.combine<Multiply>(b);
  }
  [[gnu::always_inline]] friend Screen operator/(Screen a, Screen b) {
    const double quotient = a.value_ / b.value_;
    return rounded(quotient, Divide::linear_variance(quotient, b.value_, a.variance_, b.variance_))
        .unless(b.is_near_zero() || !(std::abs(quotient) <= largest_result));
  }

  template <class Function>
  [[gnu::always_inline]] Screen apply(Screen b = Screen(0, 0)) const {
    constexpr double own = Function::roundings * rounding;
    if constexpr (std::is_same_v<Function, Exp>) {
      // Its slope is its value, which the two variances therefore share as a factor.
      if (value_ == -INFINITY) return {};
      const double power = std::exp(value_);
      return Screen(power, power * power * (variance_ + own)).unless(!(power <= largest_input));
    } else {
      const Linearised<double> at = Function::at(value_, b.value_);
      return Screen(at.value, at.variance(variance_, b.variance_) + own * at.value * at.value)
          .unless(!(std::abs(at.value) <= largest_result) ||
                  (Function::is_singular_at_zero && is_near_zero()) ||
                  (Function::is_periodic && may_move_by(1)));
    }
  }
  Screen squared() const { return *this * *this; }
  Screen spaced_towards(Screen last, Index count, Index i) const {
    const Spaced at(value_, last.value_, count, i);
    return {at.value,
            Spaced<double>::variance(variance_, last.variance_, rounding * at.extent * at.extent)};
  }

  Screen rounded_again() const { return {value_, variance_ + rounding * value_ * value_}; }
  Screen off_by(double limit) const { return {value_, variance_ + bias_variance(limit)}; }
  Screen stored_in(DType dtype) const {
    return is_narrower(dtype, DType::f32) ? narrowed(dtype) : *this;
  }
  Screen before_store(DType dtype) const {
    return {value_, variance_ + store_variance(format_of(dtype).ulp(value_))};
  }
  Screen unless_infinite(Screen step) const { return unless(!(step.variance_ < INFINITY)); }

  // For choice.hpp:

  std::pair<double, double> reach() const {
    if (!(variance_ < INFINITY)) return {-INFINITY, INFINITY};
    const double margin = sigmas_allowed * std::sqrt(variance_);
    return {value_ - margin, value_ + margin};
  }
  /// Whether `reach` is that wide, without taking a root.
  bool may_move_by(double distance) const {
    return !(sigmas_allowed * sigmas_allowed * variance_ < distance * distance);
  }
  static AmbiguityId ambiguity_at(double /*threshold*/, const BranchSite& /*site*/) { return 1; }
  static Screen either(Screen taken, Screen other, AmbiguityId /*ambiguity*/) {
    return taken.unless(taken.value_ != other.value_ || !(other.variance_ < INFINITY));
  }
  static Screen between(Screen taken, Screen other, AmbiguityId ambiguity) {
    return either(taken, other, ambiguity);
  }
  Screen undecidable(AmbiguityId /*ambiguity*/) const { return unless(true); }

 private:
  static constexpr double largest_result = double{largest_input} * largest_input;

  [[gnu::always_inline]] static Screen rounded(double value, double variance) {
    if (variance == 0 && static_cast<float>(value) == value) return exactly(value);
    return {value, variance + rounding * value * value};
  }
  template <class Operator>
  [[gnu::always_inline]] Screen combine(Screen b) const {
    const Linearised<double> at = Operator::at(value_, b.value_);
    const double variance = at.linear_variance(variance_, b.variance_);
    return Operator::is_neutral(value_) || Operator::is_neutral(b.value_)
               ? Screen(at.value, variance)
               : rounded(at.value, variance);
  }
  Screen unless(bool is_unsure) const { return is_unsure ? Screen(value_, INFINITY) : *this; }
  bool is_near_zero() const { return may_move_by(value_ / 2); }

  [[gnu::noinline]] Screen narrowed(DType dtype) const {
    const FloatFormat format = format_of(dtype);
    if (is_exact() && format.round(value_) == value_) return *this;
    return before_store(dtype).unless(!(std::abs(value_) < format.largest() / 2));
  }

  double value_ = 0;
  double variance_ = 0;
};

template <>
class Sum<Screen> {
 public:
  /// All that a screened sum needs of its terms.
  struct Totals {
    double count = 0;  ///< Of the terms that are not zero.
    double value = 0;
    double squares = 0;
    double variance = 0;
  };

  explicit Sum(Screen /*zero*/, const Truncation* truncation = nullptr) : truncation_(truncation) {}

  void operator+=(const Totals& more) {
    totals_.count += more.count;
    totals_.value += more.value;
    totals_.squares += more.squares;
    totals_.variance += more.variance;
  }
  void operator+=(Screen term) {
    *this += Totals{term.value() != 0 ? 1. : 0., term.value(), term.value() * term.value(),
                    term.variance()};
  }
  [[gnu::always_inline]] void add_product(Screen a, Screen b) { *this += a * b; }
  void update_atomically(Screen term) { *this += term; }
  void allow_atomic_flush() {}

  double magnitude() const { return std::sqrt(totals_.squares); }
  Screen total(PartialSums* /*earlier*/ = nullptr) const {
    const auto& [count, value, squares, variance] = totals_;
    if (!(count > 1)) return {value, variance};
    const double truncated =
        truncation_ != nullptr ? truncation_->variance(count, count, value, squares) : 0;
    return {value, variance + truncated +
                       Screen::rounding * expected_partial_squares(count, value, squares)};
  }

 private:
  const Truncation* truncation_;
  Totals totals_;
};

template <>
class Column<Screen> {
 public:
  Column(Index size, DType dtype) : dtype_(dtype), numbers_(size) {}
  Screen at(Index i, Screen /*zero*/) const { return numbers_[i]; }
  void set(Index i, Screen number, double /*addend*/) { numbers_[i] = number.stored_in(dtype_); }

 private:
  DType dtype_;
  std::vector<Screen> numbers_;
};

}  // namespace consistency::reference
