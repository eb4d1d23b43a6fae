#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <vector>

#include "libconsistency/core/float_format.hpp"
#include "libconsistency/reference/aggregates.hpp"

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

  static Precise constant(double value) { return of(value); }
  static Precise given(double value, DType /*dtype*/, bool /*is_intermediate*/) {
    return of(value);
  }
  static Precise spaced(Precise first, Precise last, Index count, Index i) {
    return first + (last - first) * i / (count - 1);
  }

  long double value() const { return value_; }

  friend Precise operator-(Precise a) { return of(-a.value_); }
  friend Precise operator+(Precise a, Precise b) { return of(a.value_ + b.value_); }
  friend Precise operator-(Precise a, Precise b) { return of(a.value_ - b.value_); }
  friend Precise operator*(Precise a, Precise b) { return of(a.value_ * b.value_); }
  friend Precise operator/(Precise a, Precise b) { return of(a.value_ / b.value_); }
  friend Precise sqrt(Precise a) { return of(std::sqrt(a.value_)); }
  friend Precise product(Precise a, Precise b) { return a * b; }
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
  void operator+=(Precise term) { total_ = total_ + term; }
  void allow_atomic_flush() {}
  Precise total() const { return total_; }

 private:
  Precise total_;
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
