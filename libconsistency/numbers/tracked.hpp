#pragma once

#include <concepts>
#include <utility>
#include <variant>

#include "libconsistency/numbers/aggregates.hpp"
#include "libconsistency/numbers/error_detail.hpp"
#include "libconsistency/numbers/error_model.hpp"
#include "libconsistency/numbers/estimate.hpp"

namespace consistency::reference {

/// A true value that carries the error which a correct kernel could have made in reaching it:
/// a variance for rounding, and a swing for branches that rounding could tip. docs/bounds.md has
/// the rules. `Detailed` adds signed error samples, which only ever widen the result.
template <class Real, bool Detailed>
class Tracked {
 public:
  static constexpr bool tracks_error = true;

  Tracked() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): whole numbers mix into formulas
  Tracked(std::integral auto whole) : value_(static_cast<Real>(whole)) {
    if (std::abs(static_cast<Index>(whole)) > always_exact) enter();
  }

  static Tracked exactly(Real value) {
    Tracked number;
    number.value_ = value;
    return number;
  }

  static Tracked constant(long double value) {
    Tracked number = exactly(static_cast<Real>(value));
    number.enter();
    return number;
  }

  /// For a value that was computed elsewhere.
  static Tracked estimated(double value, double sigma);

  static Tracked given(double value, DType dtype, bool is_intermediate) {
    const Tracker::Model& model = Tracker::current().model;
    Tracked number = exactly(value);
    number.enter();
    if (model.flushes_subnormals) number.allow_flush();
    if (is_intermediate && model.intermediates_are_copies) return number.before_store(dtype);
    return model.rounds_inputs ? number.stored_in(dtype) : number;
  }

  static Tracked spaced(const Tracked& first, const Tracked& last, Index count, Index i);

  Real value() const { return value_; }
  bool is_exact() const { return variance_ == 0 && !alternatives_; }
  Real sigma() const;
  Estimate estimate() const;
  ErrorOrigin origin() const {
    if constexpr (Detailed) return detail_.origin;
    return {};
  }

  friend Tracked operator-(Tracked a) { return a.negated(); }
  friend Tracked operator+(const Tracked& a, const Tracked& b) { return a.plus(b); }
  friend Tracked operator-(const Tracked& a, const Tracked& b) { return a.plus(b.negated()); }
  friend Tracked operator*(const Tracked& a, const Tracked& b) { return a.times(b); }
  friend Tracked operator/(const Tracked& a, const Tracked& b) { return a.over(b); }
  friend Tracked sqrt(const Tracked& a) { return a.root(); }
  friend Tracked square(const Tracked& a) { return a.squared(); }
  friend Tracked inexact(const Tracked& a) { return a.rounded_again(); }
  friend Tracked assuming_finite(const Tracked& a, const Tracked& step) {
    return a.unless_infinite(step);
  }
  /// Fast kernels scale the argument and take a power of two.
  friend Tracked exp(const Tracked& a) { return a.rounded_again().template curve<Exp>(); }
  friend Tracked log(const Tracked& a) { return a.template curve<Log>(); }
  friend Tracked tanh(const Tracked& a) { return a.template curve<Tanh>(); }
  friend Tracked erf(const Tracked& a) { return a.template curve<Erf>(); }
  friend Tracked sin(const Tracked& a) { return a.template curve<Sine>(); }
  friend Tracked cos(const Tracked& a) { return a.template curve<Cosine>(); }
  friend Tracked pow(const Tracked& a, const Tracked& b) { return a.template curve<Power>(b); }
  friend Tracked stored(const Tracked& a) { return a.stored_in(Tracker::current().model.storage); }
  friend Tracked rounded_to(const Tracked& a, DType dtype) { return a.cast_to(dtype); }
  friend Tracked product(const Tracked& a, const Tracked& b) {
    return Tracker::current().model.tf32 ? a.as_tf32().times(b.as_tf32()) : a.times(b);
  }

  // For choice.hpp:

  /// The least and the most that a correct kernel could hold.
  std::pair<Real, Real> reach() const {
    if (is_exact()) return {value_, value_};
    const Real margin = sigmas_allowed * sigma();
    return {lowest() - margin, highest() + margin};
  }

  AmbiguityId ambiguity_at(Real threshold, const BranchSite& site) const;
  /// `taken`, or `other` should the doubt fall the other way.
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
  /// For a swing with a gap, the end that is not the value.
  Real other() const { return value_ == lowest() ? highest() : lowest(); }
  Real largest_finite() const;

  /// A value reaches the kernel's arithmetic, rounded if the accumulate type cannot hold it.
  void enter() {
    const auto nearest = static_cast<double>(value_);
    if (nearest != value_ || !holds(Tracker::current().model.accumulate, nearest)) round_on_entry();
  }
  void round_on_entry();
  void allow_flush();

  Tracked negated() const;
  Tracked plus(const Tracked& b) const;
  Tracked times(const Tracked& b) const;
  Tracked over(const Tracked& b) const;
  Tracked root() const;
  Tracked squared() const;
  Tracked rounded_again() const;
  Tracked unless_infinite(const Tracked& step) const;
  template <class Function>
  Tracked curve(const Tracked& b = {}) const;
  Tracked cast_to(DType dtype) const;
  Tracked as_tf32() const;
  Tracked stored_in(DType dtype) const;
  Tracked before_store(DType dtype) const;
  Tracked rounded_in(const FloatFormat& format) const;
  Tracked with_error_scaled(Real factor) const;

  template <class Operation>
  static Tracked apply(const Tracked& a, const Tracked& b);
  template <class Operation>
  void err_with(const Tracked& a, const Tracked& b, const Linearised<Real>& at);
  template <class Operation>
  void take_alternatives_of(const Tracked& a, const Tracked& b);

  void add_error(Real variance, bool from_underflow);
  void allow_overflow(double largest);
  void settle();
  AmbiguityId raise(Ambiguity::Kind kind) const;

  Real value_ = 0;
  Real variance_ = 0;
  Alternatives<Real> alternatives_;
  [[no_unique_address]] std::conditional_t<Detailed, ErrorDetail, std::monostate> detail_;
};

/// The quick pass of contexts that compute in f32 or less. Whatever passes a quick number passes.
using Quick = Tracked<double, false>;
/// The quick pass of contexts that compute in f64.
using QuickWide = Tracked<long double, false>;
/// Decides what a quick number did not pass, and explains it.
using Thorough = Tracked<long double, true>;

}  // namespace consistency::reference
