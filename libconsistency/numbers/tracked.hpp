#pragma once

#include <concepts>
#include <utility>
#include <variant>

#include "libconsistency/numbers/error_detail.hpp"
#include "libconsistency/numbers/estimate.hpp"
#include "libconsistency/numbers/sum.hpp"
#include "libconsistency/numbers/tracker.hpp"

namespace consistency::reference {

/// A true value, with the error that a correct kernel could have made in reaching it: a variance
/// for rounding, and alternatives for the branches that rounding could tip. `Detailed` adds signed
/// error samples, which can only widen the bound. docs/bounds.md has the rules.
template <class Real, bool Detailed>
class Tracked {
 public:
  static constexpr bool tracks_error = true;

  /// Only to be assigned to.
  Tracked() = default;
  /// Zero.
  explicit Tracked(Tracker& tracker) : tracker_(&tracker) {}

  // Other numbers of the same step.
  Tracked exactly(Real value) const {
    Tracked number(*tracker_);
    number.value_ = value;
    return number;
  }
  Tracked whole(Index value) const {
    Tracked number = exactly(static_cast<Real>(value));
    if (std::abs(value) > always_exact) number.enter();
    return number;
  }
  Tracked constant(long double value) const {
    Tracked number = exactly(static_cast<Real>(value));
    number.enter();
    return number;
  }
  Tracked given(double value) const {
    Tracked number = exactly(value);
    number.enter();
    if (tracker_->arithmetic.flush_subnormals) number.allow_flush();
    return number;
  }
  /// For a value that was computed elsewhere.
  Tracked estimated(double value, double sigma) const;

  Real value() const { return value_; }
  bool is_exact() const { return variance_ == 0 && !alternatives_; }
  Real variance() const { return variance_; }
  Real sigma() const;
  Estimate estimate() const;
  ErrorOrigin origin() const {
    if constexpr (Detailed) return detail_.origin;
    return {};
  }

  friend Tracked operator-(Tracked a) { return a.negated(); }
  friend Tracked operator+(const Tracked& a, const Tracked& b) { return a.plus(b); }
  friend Tracked operator*(const Tracked& a, const Tracked& b) { return a.times(b); }
  friend Tracked operator/(const Tracked& a, const Tracked& b) { return a.over(b); }

  template <class Function>
  Tracked apply(const Tracked& b = {}) const {
    if constexpr (std::is_same_v<Function, Root>) {
      return root();
    } else {
      const Tracked result = curve<Function>(b);
      const double limit =
          Function::fast_error(static_cast<double>(value_), static_cast<double>(b.value_),
                               static_cast<double>(result.value_));
      return limit > 0 && tracker_->allows_fast_math() ? result.off_by(limit) : result;
    }
  }
  Tracked squared() const;
  Tracked spaced_towards(const Tracked& last, Index count, Index i) const;

  Tracked rounded_again() const;
  /// With an error of up to `limit` more, which may lean one way in every element.
  Tracked off_by(double limit) const;
  /// For an error that its samples show already, and that its variance left out.
  Tracked widened_by(double variance) const {
    Tracked wider = *this;
    if (std::isfinite(variance)) wider.variance_ += variance;
    return wider;
  }
  Tracked stored_in(DType dtype) const;
  /// Any value that a store to `dtype` would have rounded to this one.
  Tracked before_store(DType dtype) const;
  Tracked unless_infinite(const Tracked& step) const;

  // For choice.hpp:

  /// The least and the most that a correct kernel could hold.
  std::pair<Real, Real> reach() const {
    if (is_exact()) return {value_, value_};
    const Real margin = sigmas_allowed * sigma();
    return {lowest() - margin, highest() + margin};
  }

  AmbiguityId ambiguity_at(Real threshold, const BranchSite& site) const;
  /// `taken`, or `other` should the ambiguity go the other way.
  static Tracked either(const Tracked& taken, const Tracked& other, AmbiguityId ambiguity);
  /// `taken`, `other`, or anything in between.
  static Tracked between(const Tracked& taken, const Tracked& other, AmbiguityId ambiguity);
  /// The same value, about which nothing can be required.
  Tracked undecidable(AmbiguityId ambiguity) const;

 private:
  friend class Sum<Tracked>;
  friend class Column<Tracked>;

  /// Every type holds the whole numbers up to this.
  static constexpr Index always_exact = 256;

  Real lowest() const { return alternatives_ ? alternatives_.low : value_; }
  Real highest() const { return alternatives_ ? alternatives_.high : value_; }
  /// For alternatives with a gap, the end that is not the value.
  Real other() const { return value_ == lowest() ? highest() : lowest(); }
  Real largest_finite() const;

  /// A value reaches the kernel's arithmetic, rounded if the accumulate type cannot hold it.
  void enter() {
    const auto nearest = static_cast<double>(value_);
    if (nearest != value_ || !holds(tracker_->arithmetic.accumulate, nearest)) round_on_entry();
  }
  void round_on_entry();
  void allow_flush();

  Tracked negated() const;
  Tracked plus(const Tracked& b) const;
  Tracked times(const Tracked& b) const;
  Tracked over(const Tracked& b) const;
  Tracked root() const;
  template <class Function>
  Tracked curve(const Tracked& b) const;
  Tracked as_tf32() const;
  Tracked rounded_in(const FloatFormat& format, bool is_stochastic = false) const;
  Tracked with_error_scaled(Real factor) const;

  template <class Operator>
  static Tracked combine(const Tracked& a, const Tracked& b);
  template <class Operator>
  void err_with(const Tracked& a, const Tracked& b, const Linearised<Real>& at);
  template <class Operator>
  void take_alternatives_of(const Tracked& a, const Tracked& b);

  void add_error(Real variance, bool from_underflow);
  void allow_overflow(double largest);
  void settle();
  AmbiguityId raise(Ambiguity::Kind kind) const;

  Real value_ = 0;
  Real variance_ = 0;
  [[no_unique_address]] Alternatives<Real> alternatives_;
  Tracker* tracker_ = nullptr;
  [[no_unique_address]] std::conditional_t<Detailed, ErrorDetail, std::monostate> detail_;
};

/// The second pass, for kernels that compute in f32 or less. It can only accept an element.
using Quick = Tracked<double, false>;
/// The second pass, for kernels that compute in f64.
using QuickWide = Tracked<long double, false>;
/// The third pass, which alone reports a failure. It also finds where an error came from.
using Thorough = Tracked<long double, true>;

}  // namespace consistency::reference
