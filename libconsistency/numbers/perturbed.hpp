#pragma once

#include <utility>
#include <vector>

#include "libconsistency/numbers/sum.hpp"
#include "libconsistency/numbers/truncation.hpp"

namespace consistency::reference {

/// How one simulated kernel rounds in one step. The whole-tensor test makes one for each run and
/// step, and the step's Perturbed numbers point to it.
///
/// Run 0 does not round. Each other run rounds to a grid of its own, stretched by a factor between
/// 1 and 2. So runs differ, and yet equal values err alike within one, as they do in a kernel. The
/// odd runs also depart from the definition wherever a kernel is free to, as at a tie.
class Perturbation {
 public:
  /// The grids are coarser than the real ones by this many bits. A branch that a real kernel tips
  /// once in a thousand runs then tips in one simulated run of four.
  static constexpr int lost_bits = 2;

  Perturbation(const Arithmetic& promised, int run);

  /// These leave alone what `format` holds already.
  double rounded(double value, FloatFormat format);
  double truncated(double value, const FloatFormat& format) const;

  void note_factor(double size) { has_left_range |= size > largest_factor_ && size < INFINITY; }
  void note_dividend(double size) { has_left_range |= size > 0x1p60 && size < INFINITY; }
  /// For a power of e that is not negligible, whose exponent came from terms of this size.
  void note_exponent(double terms);

  bool rounds() const { return run_ > 0; }
  /// Which way this run departs from the definition: 1, -1, or 0 for not at all.
  int departure() const { return run_ % 2 == 0 ? 0 : 2 - run_ % 4; }

  const Arithmetic arithmetic;
  const FloatFormat accumulator;
  /// Some value was so large that other formulas could give anything.
  bool has_left_range = false;

 private:
  int run_;
  double stretch_;
  double largest_factor_;
};

/// The number of a simulated correct kernel: a value with real rounding errors in it, which takes
/// its branches as that value leads it. It also carries the size of the terms that it came from.
class Perturbed {
 public:
  static constexpr bool tracks_error = false;

  /// Only to be assigned to.
  Perturbed() = default;
  /// Zero.
  explicit Perturbed(Perturbation& perturbation) : run_(&perturbation) {}

  // Other numbers of the same step.
  Perturbed exactly(long double value) const {
    const auto nearest = static_cast<double>(value);
    return with(nearest, nearest * nearest);
  }
  Perturbed whole(Index value) const { return constant(static_cast<long double>(value)); }
  Perturbed constant(long double value) const { return exactly(value).rounded_again(); }
  Perturbed given(double value) const { return constant(value); }
  /// The whole-tensor test leaves out what is not finite, and so what could be anything.
  Perturbed estimated(double value, double sigma) const {
    return exactly(std::isinf(sigma) ? NAN : value);
  }

  double value() const { return value_; }
  /// The square of the size that it would have if the last sums on its way had not cancelled.
  double squared_terms() const { return squared_terms_; }
  bool is_exact() const { return holds(run_->arithmetic.accumulate, value_); }
  std::pair<double, double> reach() const { return {value_, value_}; }
  int departure() const { return run_->departure(); }

  friend Perturbed operator-(const Perturbed& a) { return a.with(-a.value_, a.squared_terms_); }
  friend Perturbed operator+(const Perturbed& a, const Perturbed& b) {
    const double terms = a.squared_terms_ == 0 || b.squared_terms_ == 0
                             ? a.squared_terms_ + b.squared_terms_
                             : a.square_as_a_term() + b.square_as_a_term();
    return a.with(a.value_ + b.value_, terms).rounded_again();
  }
  friend Perturbed operator*(const Perturbed& a, const Perturbed& b) {
    a.run_->note_factor(std::max(std::abs(a.value_), std::abs(b.value_)));
    return a.with(a.value_ * b.value_, a.squared_terms_ * b.squared_terms_).rounded_again();
  }
  friend Perturbed operator/(const Perturbed& a, const Perturbed& b) {
    a.run_->note_dividend(std::abs(a.value_));
    return a.with(a.value_ / b.value_, a.squared_terms_ / (b.value_ * b.value_)).rounded_again();
  }

  template <class Function>
  Perturbed apply() const {
    return apply<Function>(exactly(0));
  }
  template <class Function>
  Perturbed apply(const Perturbed& b) const {
    const Linearised<double> at = Function::at(value_, b.value_);
    if (std::is_same_v<Function, Exp> && at.value > 0x1p-30)
      run_->note_exponent(std::sqrt(squared_terms_));
    // The others pass through zero, which is a kind of cancelling: log(1) has terms of size 1.
    constexpr bool keeps_its_size = std::is_same_v<Function, Exp> ||
                                    std::is_same_v<Function, Root> ||
                                    std::is_same_v<Function, Power>;
    const double inherited =
        keeps_its_size ? 0 : std::min(1.0, at.along_a * at.along_a * squared_terms_);
    return with(at.value, std::max(at.value * at.value, inherited)).rounded_again();
  }
  Perturbed squared() const { return *this * *this; }
  Perturbed spaced_towards(const Perturbed& last, Index count, Index i) const {
    return *this + (last + -*this) * whole(i) / whole(count - 1);
  }

  Perturbed rounded_again() const { return rounded_in(run_->accumulator); }
  Perturbed off_by(double limit) const {
    return with(value_ + departure() * limit, squared_terms_);
  }
  Perturbed stored_in(DType dtype) const { return rounded_in(format_of(dtype)); }
  Perturbed before_store(DType dtype) const { return stored_in(dtype); }
  Perturbed unless_infinite(const Perturbed& step) const {
    run_->has_left_range |= std::isfinite(value_) && !std::isfinite(step.value_);
    return *this;
  }

 private:
  friend class Sum<Perturbed>;
  friend class Column<Perturbed>;

  Perturbed with(double value, double squared_terms) const {
    Perturbed number(*run_);
    number.value_ = value;
    number.squared_terms_ = squared_terms;
    return number;
  }
  /// A term that cancelled to nearly zero counts at the size of its own terms.
  double square_as_a_term() const {
    return value_ * value_ < 0x1p-20 * squared_terms_ ? squared_terms_ : value_ * value_;
  }
  Perturbed rounded_in(const FloatFormat& format) const {
    return with(run_->rounded(value_, format), squared_terms_);
  }

  double value_ = 0;
  double squared_terms_ = 0;
  Perturbation* run_ = nullptr;
};

/// Adds in sequence, which is the least accurate of the usual orders.
template <>
class Sum<Perturbed> {
 public:
  explicit Sum(const Perturbed& zero, const Truncation* truncation = nullptr)
      : total_(zero), truncation_(truncation) {}

  void operator+=(const Perturbed& term) {
    total_ =
        total_.with(total_.value_ + term.value_, total_.squared_terms_ + term.square_as_a_term())
            .rounded_again();
    if (count_ == 0) only_terms_ += term.squared_terms_;
    count_ += term.value_ != 0 ? 1 : 0;
    squares_ += term.value_ * term.value_;
  }
  void add_product(const Perturbed& a, const Perturbed& b) {
    *this += a.run_->arithmetic.tf32 ? as_tf32(a) * as_tf32(b) : a * b;
  }
  void update_atomically(const Perturbed& term) { *this += term; }
  void allow_atomic_flush() {}

  double magnitude() const { return std::sqrt(squares_); }
  Perturbed total(PartialSums* earlier = nullptr) const;

 private:
  static Perturbed as_tf32(const Perturbed& a) {
    return a.with(a.run_->truncated(a.value_, tf32_format), a.squared_terms_);
  }

  Perturbed total_;
  const Truncation* truncation_;
  double only_terms_ = 0;  ///< For a sum of one term, which keeps that term's own.
  double count_ = 0;
  double squares_ = 0;
};

template <>
class Column<Perturbed> {
 public:
  Column(Index size, DType dtype) : dtype_(dtype), numbers_(size) {}
  Perturbed at(Index i, const Perturbed& zero) const {
    return zero.with(numbers_[i].first, numbers_[i].second);
  }
  void set(Index i, const Perturbed& number, double /*addend*/) {
    numbers_[i] = {number.stored_in(dtype_).value_, number.squared_terms_};
  }

 private:
  DType dtype_;
  std::vector<std::pair<double, double>> numbers_;
};

template <class N>
inline constexpr bool is_perturbed = std::is_same_v<N, Perturbed>;

}  // namespace consistency::reference
