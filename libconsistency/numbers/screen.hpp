#pragma once

#include <concepts>
#include <utility>

#include "libconsistency/numbers/aggregates.hpp"
#include "libconsistency/numbers/error_model.hpp"

namespace consistency::reference {

/// The cheapest number that can acquit a kernel which computes in f32: a value, and a variance that
/// is never above a tracked number's. It follows the ordinary case alone. At a doubt, or near the
/// ends of the range, it becomes unsure, and so does whatever is computed from it.
class Screen {
 public:
  static constexpr bool tracks_error = true;
  /// Of one rounding, over the square of the value.
  static constexpr double rounding = 0x1p-48 / 3;
  /// No input beyond this is trusted to stay clear of overflow.
  static constexpr float tame = 0x1p30F;

  static bool suits(const Tracker::Model& model) {
    return model.accumulate == DType::f32 && !model.tf32 && !model.flushes_subnormals;
  }

  Screen() = default;
  Screen(double value, double variance) : value_(value), variance_(variance) {}
  // NOLINTNEXTLINE(google-explicit-constructor): whole numbers mix into formulas
  Screen(std::integral auto whole) : value_(static_cast<double>(whole)) {}
  static Screen exactly(double value) { return {value, 0}; }
  static Screen constant(double value) {
    return rounded(value, 0).unless(!(std::abs(value) <= tame));
  }
  static Screen estimated(double value, double /*sigma*/) { return exactly(value).unless(true); }
  static Screen given(double value, DType dtype, bool is_intermediate);
  static Screen spaced(Screen first, Screen last, Index count, Index i) {
    const double extent = std::max(std::abs(first.value_), std::abs(last.value_));
    return {first.value_ + (last.value_ - first.value_) * static_cast<double>(i) /
                               static_cast<double>(count - 1),
            std::max(first.variance_, last.variance_) + 2 * rounding * extent * extent};
  }

  double value() const { return value_; }
  /// Infinite or NaN where it is unsure.
  double variance() const { return variance_; }
  bool is_exact() const { return variance_ == 0; }

  friend Screen operator-(Screen a) { return {-a.value_, a.variance_}; }
  [[gnu::always_inline]] friend Screen operator+(Screen a, Screen b) {
    const Screen sum(a.value_ + b.value_, a.variance_ + b.variance_);
    return a.value_ == 0 || b.value_ == 0 ? sum : rounded(sum.value_, sum.variance_);
  }
  friend Screen operator-(Screen a, Screen b) { return a + -b; }
  [[gnu::always_inline]] friend Screen operator*(Screen a, Screen b) {
    const double a_squared = a.value_ * a.value_;
    const double b_squared = b.value_ * b.value_;
    const Screen result(a.value_ * b.value_, b_squared * a.variance_ + a_squared * b.variance_);
    return a_squared == 1 || b_squared == 1 ? result : rounded(result.value_, result.variance_);
  }
  [[gnu::always_inline]] friend Screen operator/(Screen a, Screen b) {
    const double quotient = a.value_ / b.value_;
    return rounded(quotient,
                   (a.variance_ + quotient * quotient * b.variance_) / (b.value_ * b.value_))
        .unless(b.is_near_zero() || !(std::abs(quotient) <= double{tame} * tame));
  }
  friend Screen product(Screen a, Screen b) { return a * b; }
  friend Screen square(Screen a) { return a * a; }
  friend Screen inexact(Screen a) {
    return {a.value_, a.variance_ + rounding * a.value_ * a.value_};
  }
  friend Screen assuming_finite(Screen a, Screen step) {
    return a.unless(!(step.variance_ < INFINITY));
  }
  friend Screen sqrt(Screen a) { return a.through<Root>().unless(a.is_near_zero()); }
  [[gnu::always_inline]] friend Screen exp(Screen a) {
    if (a.value_ == -INFINITY) return {};
    const double power = std::exp(a.value_);
    return Screen(power,
                  power * power * (inexact(a).variance_ + LibraryFunction::roundings * rounding))
        .unless(!(power <= tame));
  }
  friend Screen log(Screen a) { return a.through<Log>().unless(a.is_near_zero()); }
  friend Screen tanh(Screen a) { return a.through<Tanh>(); }
  friend Screen erf(Screen a) { return a.through<Erf>(); }
  friend Screen sin(Screen a) { return a.through<Sine>().unless(a.may_move_by(1)); }
  friend Screen cos(Screen a) { return a.through<Cosine>().unless(a.may_move_by(1)); }
  friend Screen pow(Screen a, Screen b) { return a.through<Power>(b).unless(a.is_near_zero()); }
  friend Screen stored(Screen a) { return a.stored_in(Tracker::current().model.storage); }
  friend Screen rounded_to(Screen a, DType dtype) {
    return a.is_exact() ? constant(format_of(dtype).round(a.value_)) : a.stored_in(dtype);
  }

  // For choice.hpp:

  std::pair<double, double> reach() const {
    if (!(variance_ < INFINITY)) return {-INFINITY, INFINITY};
    const double margin = sigmas_allowed * std::sqrt(variance_);
    return {value_ - margin, value_ + margin};
  }
  /// A quick way to see that there is no doubt.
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

  Screen stored_in(DType dtype) const {
    return is_narrower(dtype, DType::f32) ? narrowed(dtype) : *this;
  }

 private:
  [[gnu::always_inline]] static Screen rounded(double value, double variance) {
    if (variance == 0 && static_cast<float>(value) == value) return exactly(value);
    return {value, variance + rounding * value * value};
  }

  Screen unless(bool is_unsure) const { return is_unsure ? Screen(value_, INFINITY) : *this; }
  bool is_near_zero() const { return may_move_by(value_ / 2); }
  Screen narrowed(DType dtype) const;

  template <class Function>
  Screen through(Screen b = Screen(0, 0)) const {
    const Linearised<double> at = Function::at(value_, b.value_);
    const double own = roundings_of<Function> * rounding * at.value * at.value;
    return Screen(at.value, at.variance(variance_, b.variance_) + own)
        .unless(!(std::abs(at.value) <= double{tame} * tame));
  }

  double value_ = 0;
  double variance_ = 0;
};

/// Ends a screen, which leaves everything to the quick pass.
struct ScreenGivesUp {};

/// For where being unsure costs far more than a tracked number would, as a tap on every pixel does.
template <class N>
void leave_to_tracked_numbers() {
  if constexpr (std::is_same_v<N, Screen>) throw ScreenGivesUp();
}

template <>
class Sum<Screen> {
 public:
  double count = 0;  ///< Of the terms that are not zero.
  double value = 0;
  double squares = 0;
  double variance = 0;

  void operator+=(Screen term) {
    count += term.value() != 0 ? 1 : 0;
    value += term.value();
    squares += term.value() * term.value();
    variance += term.variance();
  }
  void update_atomically(Screen term) { *this += term; }
  void allow_atomic_flush() {}

  Screen total(PartialSums* /*earlier*/ = nullptr) const {
    const double partial_squares = count > 1 ? expected_partial_squares(count, value, squares) : 0;
    return {value, variance + Screen::rounding * partial_squares};
  }
};

template <>
class Column<Screen> {
 public:
  Column(Index size, DType dtype) : dtype_(dtype), numbers_(size) {}
  Screen at(Index i) const { return numbers_[i]; }
  void set(Index i, Screen number, double /*addend*/) { numbers_[i] = number.stored_in(dtype_); }

 private:
  DType dtype_;
  std::vector<Screen> numbers_;
};

}  // namespace consistency::reference
