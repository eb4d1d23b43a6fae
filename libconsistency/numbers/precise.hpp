#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <vector>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/numbers/aggregates.hpp"
#include "libconsistency/numbers/sabotage.hpp"

namespace consistency::reference {

// Unlike double-double, this keeps IEEE infinities and has exponents to spare beyond f64's.
static_assert(std::numeric_limits<long double>::digits >= 64,
              "judging f64 needs a long double that is wider than double");

/// The plain number: at least 11 bits more than f64, and no account of error.
class Precise {
 public:
  static constexpr bool tracks_error = false;

  Precise() = default;
  Precise(std::integral auto whole) : value_(whole) {}  // NOLINT(google-explicit-constructor)

  static Precise exactly(long double value) { return of(value); }
  static Precise constant(long double value) { return of(value); }
  static Precise estimated(double value, double /*sigma*/) { return of(value); }
  static Precise given(double value, DType /*dtype*/, bool /*is_intermediate*/) {
    return of(value);
  }
  static Precise spaced(Precise first, Precise last, Index count, Index i) {
    return first + (last - first) * i / (count - 1);
  }

  long double value() const { return value_; }
  static bool is_exact() { return true; }
  std::pair<long double, long double> reach() const { return {value_, value_}; }

  friend Precise operator-(Precise a) { return of(-a.value_); }
  friend Precise operator+(Precise a, Precise b) {
    const Sabotage* const sabotage = Sabotage::current();
    const bool is_narrow = sabotage != nullptr && sabotage->plan.accumulator;
    return of(is_narrow ? sabotage->plan.accumulator->round(a.value_ + b.value_)
                        : a.value_ + b.value_);
  }
  friend Precise operator-(Precise a, Precise b) { return a + -b; }
  friend Precise operator*(Precise a, Precise b) { return of(a.value_ * b.value_); }
  friend Precise operator/(Precise a, Precise b) { return of(a.value_ / b.value_); }
  friend Precise sqrt(Precise a) { return of(std::sqrt(a.value_)); }
  friend Precise square(Precise a) { return a * a; }
  friend Precise exp(Precise a) { return of(std::exp(a.value_)); }
  friend Precise log(Precise a) { return of(std::log(a.value_)); }
  friend Precise tanh(Precise a) { return of(std::tanh(a.value_)); }
  friend Precise erf(Precise a) { return of(std::erf(a.value_)); }
  friend Precise sin(Precise a) { return of(std::sin(a.value_)); }
  friend Precise cos(Precise a) { return of(std::cos(a.value_)); }
  friend Precise pow(Precise a, Precise b) { return of(std::pow(a.value_, b.value_)); }
  friend Precise product(Precise a, Precise b) {
    if (Sabotage::current() == nullptr || !Sabotage::current()->plan.tf32) return a * b;
    return of(tf32_format.round(a.value_) * tf32_format.round(b.value_));
  }
  friend Precise inexact(Precise a) { return a; }
  friend Precise assuming_finite(Precise a, Precise /*step*/) { return a; }
  friend Precise stored(Precise a) { return a; }
  friend Precise rounded_to(Precise a, DType dtype) { return of(format_of(dtype).round(a.value_)); }

 private:
  static Precise of(long double value) {
    Precise number;
    number.value_ = value;
    return number;
  }

  long double value_ = 0;
};

template <>
class Sum<Precise> {
 public:
  void operator+=(Precise term) {
    if (term.value() == 0) return;
    before_last_ = total_;
    total_ = total_ + term;
    ++terms_;
  }

  void update_atomically(Precise term) {
    Sabotage* const sabotage = Sabotage::current();
    const bool is_contended = sabotage != nullptr && terms_ > 0 && term.value() != 0;
    if (!is_contended || ++sabotage->contended_updates != sabotage->plan.lost_update) *this += term;
  }

  void allow_atomic_flush() {}

  Precise total(PartialSums* /*earlier*/ = nullptr) const {
    const Sabotage* const sabotage = Sabotage::current();
    return sabotage != nullptr && sabotage->plan.drops_last_term ? before_last_ : total_;
  }

 private:
  Precise total_;
  Precise before_last_;
  Index terms_ = 0;
};

template <>
class Column<Precise> {
 public:
  Column(Index size, DType /*dtype*/) : numbers_(size) {}

  Precise at(Index i) const { return numbers_[i]; }
  void set(Index i, Precise number, double /*addend*/) { numbers_[i] = number; }

 private:
  std::vector<Precise> numbers_;
};

}  // namespace consistency::reference
