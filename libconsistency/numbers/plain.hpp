#pragma once

#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/numbers/sum.hpp"

namespace consistency::reference {

// Unlike double-double, this keeps IEEE infinities and has exponents to spare beyond f64's.
static_assert(std::numeric_limits<long double>::digits >= 64,
              "judging f64 needs a long double that is wider than double");

/// A number that is only a value, with at least 11 bits more than f64 and no account of error.
/// `Rules` says how it adds.
template <class Rules>
class Plain {
 public:
  static constexpr bool tracks_error = false;

  /// Zero.
  explicit Plain(Rules rules = {}) : rules_(rules) {}

  // Other numbers under the same rules.
  Plain exactly(long double value) const {
    Plain number = *this;
    number.value_ = value;
    return number;
  }
  Plain whole(Index value) const { return exactly(static_cast<long double>(value)); }
  Plain constant(long double value) const { return exactly(value); }
  Plain given(double value) const { return exactly(value); }
  Plain estimated(double value, double /*sigma*/) const { return exactly(value); }

  long double value() const { return value_; }
  static bool is_exact() { return true; }
  std::pair<long double, long double> reach() const { return {value_, value_}; }
  const Rules& rules() const { return rules_; }

  friend Plain operator-(Plain a) { return a.exactly(-a.value_); }
  friend Plain operator+(Plain a, Plain b) { return a.exactly(a.rules_.add(a.value_, b.value_)); }
  friend Plain operator*(Plain a, Plain b) { return a.exactly(a.value_ * b.value_); }
  friend Plain operator/(Plain a, Plain b) { return a.exactly(a.value_ / b.value_); }

  template <class Function>
  Plain apply(Plain b = Plain()) const {
    return exactly(Function::at(value_, b.value_).value);
  }
  Plain squared() const { return *this * *this; }
  Plain spaced_towards(Plain last, Index count, Index i) const {
    return *this + (last + -*this) * whole(i) / whole(count - 1);
  }

  // Each of these only adds error.
  Plain rounded_again() const { return *this; }
  Plain off_by(double /*limit*/) const { return *this; }
  Plain stored_in(DType /*dtype*/) const { return *this; }
  Plain before_store(DType /*dtype*/) const { return *this; }
  Plain unless_infinite(Plain /*step*/) const { return *this; }

 private:
  long double value_ = 0;
  [[no_unique_address]] Rules rules_;
};

template <class Rules>
class Column<Plain<Rules>> {
 public:
  using Number = Plain<Rules>;

  Column(Index size, DType /*dtype*/) : values_(size) {}
  Number at(Index i, const Number& zero) const { return zero.exactly(values_[i]); }
  void set(Index i, const Number& number, double /*addend*/) { values_[i] = number.value(); }

 private:
  std::vector<long double> values_;
};

struct CorrectRules {
  static long double add(long double a, long double b) { return a + b; }
};

/// The number that gives true values: the `reference` context computes in it.
using Precise = Plain<CorrectRules>;

template <>
class Sum<Precise> {
 public:
  explicit Sum(Precise zero, const Truncation* /*truncation*/ = nullptr) : total_(zero) {}

  void operator+=(Precise term) { total_ = total_ + term; }
  void add_product(Precise a, Precise b) { *this += a * b; }
  void update_atomically(Precise term) { *this += term; }
  void allow_atomic_flush() {}
  static double magnitude() { return 0; }
  Precise total(PartialSums* /*earlier*/ = nullptr) const { return total_; }

 private:
  Precise total_;
};

}  // namespace consistency::reference
