#pragma once

#include <utility>
#include <vector>

#include "libconsistency/numbers/ambiguity.hpp"
#include "libconsistency/numbers/error_model.hpp"
#include "libconsistency/numbers/sum.hpp"

namespace consistency::reference {

/// The exponential of at most 700, to 13 digits. Unlike the library's, it can be vector code.
inline double screen_exp(double x) {
  constexpr double shifter =
      0x1.8p52;  // Adding it leaves the nearest whole number in the low bits.
  const double shifted = x * std::numbers::log2e + shifter;
  const double r = x - (shifted - shifter) * std::numbers::ln2;
  const double r2 = r * r, r4 = r2 * r2;
  const double low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
  const double middle = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
  const double high = (1. / 40320 + r * (1. / 362880)) + r2 * (1. / 3628800 + r * (1. / 39916800));
  const auto scale = std::bit_cast<double>((std::bit_cast<std::uint64_t>(shifted) + 1023) << 52);
  const double power = (low + r4 * (middle + r4 * high)) * scale;
  return x < -700 ? 0 : power;
}
inline long double screen_exp(long double x) { return std::exp(x); }

/// A store to a narrow format, with its constants worked out, so that it can be vector code. By
/// default it changes nothing.
class Store {
 public:
  Store() = default;
  explicit Store(const FloatFormat& format)
      : step_(2 * format.unit_roundoff()),
        least_normal_(format.smallest_normal()),
        ceiling_(format.largest() / 2),
        mask_(format.has_infinity ? -INFINITY : 0) {}

  double spacing_at(double value) const {
    return step_ * std::min(std::max(binade_of(value), least_normal_), ceiling_);
  }
  /// Whether it is far from overflow, or is a masked score that stays as it is.
  bool is_safe(double value) const { return std::abs(value) < ceiling_ || value == mask_; }

 private:
  double step_ = 0;
  double least_normal_ = 0;
  double ceiling_ = 0x1p1000;
  double mask_ = -INFINITY;
};

/// The number of the solver's first and cheapest pass: a value, and a variance that is never above
/// a tracked number's. It follows only the ordinary case. Near a branch or the ends of the range it
/// becomes *unsure*, as does whatever is computed from it, and the next pass takes those elements.
///
/// It stands for a kernel that computes in `Held`, and keeps the value in the next wider type.
template <class Held>
class Screened {
 public:
  using Real = std::conditional_t<std::is_same_v<Held, float>, double, long double>;

  static constexpr bool tracks_error = true;
  /// The variance of rounding 1. It grows with the square of the value.
  static constexpr double rounding =
      rounding_variance<double>(std::numeric_limits<Held>::epsilon() / 2);
  /// Beyond this, an input might lead to overflow.
  static constexpr float largest_input = 0x1p30F;

  /// Zero.
  Screened() = default;
  Screened(Real value, Real variance) : value_(value), variance_(static_cast<double>(variance)) {}

  static Screened exactly(std::floating_point auto value) { return {static_cast<Real>(value), 0}; }
  static Screened whole(Index value) { return {static_cast<Real>(value), 0}; }
  static Screened constant(long double value) { return entered(static_cast<Real>(value)); }
  /// Minus infinity is a masked score, and nothing to be unsure of.
  static Screened given(double value) {
    return value == -INFINITY ? Screened(value, 0) : entered(value);
  }
  static Screened estimated(double value, double /*sigma*/) { return {value, INFINITY}; }

  Real value() const { return value_; }
  /// Infinite or NaN where it is unsure.
  double variance() const { return variance_; }
  bool is_exact() const { return variance_ == 0; }

  friend Screened operator-(Screened a) { return {-a.value_, a.variance_}; }
  [[gnu::always_inline]] friend Screened operator+(Screened a, Screened b) {
    return a.template combine<Add>(b);
  }
  [[gnu::always_inline]] friend Screened operator*(Screened a, Screened b) {
    return a.template combine<Multiply>(b);
  }
  [[gnu::always_inline]] friend Screened operator/(Screened a, Screened b) {
    const Real quotient = a.value_ / b.value_;
    return rounded(quotient,
                   Divide::linear_variance<Real>(quotient, b.value_, a.variance_, b.variance_))
        .unless(b.is_near_zero() || !(std::abs(quotient) <= largest_result));
  }

  template <class Function>
  [[gnu::always_inline]] Screened apply(Screened b = Screened(0, 0)) const {
    constexpr double own = Function::roundings * rounding;
    if constexpr (std::is_same_v<Function, Exp>) {
      // Its slope is its value, which the two variances therefore share as a factor.
      const Real power = screen_exp(value_);
      const Real variance = value_ == -INFINITY ? 0 : power * power * (variance_ + own);
      constexpr double largest_exponent = 30 * std::numbers::ln2;
      return Screened(power, variance).unless(!(value_ <= largest_exponent));
    } else {
      const Linearised<Real> at = Function::at(value_, b.value_);
      return Screened(at.value, at.variance(variance_, b.variance_) + own * at.value * at.value)
          .unless(!(std::abs(at.value) <= largest_result) ||
                  (Function::is_singular_at_zero && is_near_zero()) ||
                  (Function::is_periodic && may_move_by(1)));
    }
  }
  Screened squared() const { return *this * *this; }
  Screened spaced_towards(Screened last, Index count, Index i) const {
    const Spaced at(value_, last.value_, count, i);
    return {at.value,
            Spaced<Real>::variance(variance_, last.variance_, rounding * at.extent * at.extent)};
  }

  Screened rounded_again() const { return {value_, variance_ + rounding * value_ * value_}; }
  Screened off_by(double limit) const { return {value_, variance_ + bias_variance(limit)}; }
  Screened widened_by(double variance) const { return {value_, variance_ + variance}; }
  Screened stored_in(DType dtype) const {
    return is_narrower(dtype, dtype_of<Held>) ? narrowed(dtype) : *this;
  }
  Screened before_store(DType dtype) const { return before_store(Store(format_of(dtype))); }
  Screened unless_infinite(Screened step) const { return unless(!(step.variance_ < INFINITY)); }

  Screened stored_in(const Store& store) const {
    const auto value = static_cast<double>(value_);
    const double spacing = store.spacing_at(value);
    const Real shifter = Real{1.5} / std::numeric_limits<Real>::epsilon() * spacing;
    const Real on_grid = is_exact() ? value_ + shifter - shifter : NAN;
    const double variance = on_grid == value_ ? 0 : variance_ + store_variance(spacing);
    return {value_, store.is_safe(value) ? variance : INFINITY};
  }
  Screened before_store(const Store& store) const {
    return {value_, variance_ + store_variance(store.spacing_at(static_cast<double>(value_)))};
  }

  // For choice.hpp:

  std::pair<Real, Real> reach() const {
    if (!(variance_ < INFINITY)) return {-INFINITY, INFINITY};
    const double margin = sigmas_allowed * std::sqrt(variance_);
    return {value_ - margin, value_ + margin};
  }
  /// Whether `reach` is that wide, without taking a root.
  bool may_move_by(Real distance) const {
    return !(sigmas_allowed * sigmas_allowed * variance_ < distance * distance);
  }
  static AmbiguityId ambiguity_at(Real /*threshold*/, const BranchSite& /*site*/) { return 1; }
  static Screened either(Screened taken, Screened other, AmbiguityId /*ambiguity*/) {
    return taken.unless(taken.value_ != other.value_ || !(other.variance_ < INFINITY));
  }
  static Screened between(Screened taken, Screened other, AmbiguityId ambiguity) {
    return either(taken, other, ambiguity);
  }
  Screened undecidable(AmbiguityId /*ambiguity*/) const { return unless(true); }

 private:
  static constexpr double largest_result = double{largest_input} * largest_input;

  static Screened entered(Real value) {
    return rounded(value, 0).unless(!(std::abs(value) <= largest_input));
  }
  [[gnu::always_inline]] static Screened rounded(Real value, Real variance) {
    if (variance == 0 && static_cast<Held>(value) == value) return {value, 0};
    return {value, variance + rounding * value * value};
  }
  template <class Operator>
  [[gnu::always_inline]] Screened combine(Screened b) const {
    const Linearised<Real> at = Operator::at(value_, b.value_);
    const Real variance = at.linear_variance(variance_, b.variance_);
    return Operator::is_neutral(value_) || Operator::is_neutral(b.value_)
               ? Screened(at.value, variance)
               : rounded(at.value, variance);
  }
  Screened unless(bool is_unsure) const { return is_unsure ? Screened(value_, INFINITY) : *this; }
  bool is_near_zero() const { return may_move_by(value_ / 2); }
  [[gnu::noinline]] Screened narrowed(DType dtype) const {
    return stored_in(Store(format_of(dtype)));
  }

  Real value_ = 0;
  double variance_ = 0;
};

/// For kernels that compute in f32, and in f64.
using Screen = Screened<float>;
using ScreenWide = Screened<double>;

template <class N>
inline constexpr bool is_screen = std::is_same_v<N, Screen> || std::is_same_v<N, ScreenWide>;

template <class Held>
class Column<Screened<Held>> {
 public:
  using Number = Screened<Held>;

  Column(Index size, DType dtype) : dtype_(dtype), numbers_(size) {}
  Number at(Index i, Number /*zero*/) const { return numbers_[i]; }
  void set(Index i, Number number, double /*addend*/) { numbers_[i] = number.stored_in(dtype_); }

 private:
  DType dtype_;
  std::vector<Number> numbers_;
};

}  // namespace consistency::reference
