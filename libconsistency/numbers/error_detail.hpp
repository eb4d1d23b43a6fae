#pragma once

#include <array>
#include <cstdint>

namespace consistency::reference {

/// Where most of a number's error came from, and what made it grow. Explanations quote it.
struct ErrorOrigin {
  /// The relative error with which it entered this step; zero if it arose here.
  float entry = 0;
  /// How much larger the terms of a sum in this step were than their total.
  float condition = 1;
  /// The most that any one earlier step multiplied it by, and which step that was.
  float gain = 0;
  int gain_step = 0;
  /// It arose among subnormal numbers.
  bool from_underflow = false;

  /// Notes a sum, in which the term that this describes was `term` in size.
  void add_up(double term, double all_terms, double total);
  /// Ends `step`, from which the number leaves with the relative error `exit`.
  void leave(int step, double exit);
};

/// What a thorough number keeps of its error, beyond the variance.
struct ErrorDetail {
  /// Possible signed errors. They keep the correlation between numbers, which variances lose.
  std::array<double, 16> samples{};
  ErrorOrigin origin;

  double mean_square_root() const;
  void add_scaled(double factor, const ErrorDetail& other);
  void add_squares(double factor, const ErrorDetail& other);
  /// Adds `size` to every sample.
  void add_drift(double size);
  /// Adds `size` to each sample, with signs that `key` decides.
  void add_signed(std::uint64_t key, double size);
  /// Adds `size` to each sample with a sign that depends only on `value` and `size`, because a
  /// kernel that rounds equal values errs alike each time.
  void add_rounding(double value, double size);
};

}  // namespace consistency::reference
