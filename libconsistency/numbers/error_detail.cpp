#include "libconsistency/numbers/error_detail.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace consistency::reference {
namespace {

/// NaN and overflow become the largest float: a zero total has no worse condition than that.
float saturated(double ratio) {
  constexpr float largest = std::numeric_limits<float>::max();
  return ratio < largest ? static_cast<float>(ratio) : largest;
}

}  // namespace

void ErrorOrigin::add_up(double term, double all_terms, double total) {
  if (all_terms == 0) return;
  // An earlier cancellation matters less once its result is a small part of something larger.
  const double diluted = term < std::abs(total) ? condition * term / std::abs(total) : condition;
  condition = saturated(std::max(all_terms / std::abs(total), diluted));
}

void ErrorOrigin::leave(int step, double exit) {
  if (entry > 0 && exit / entry > gain) {
    gain = saturated(exit / entry);
    gain_step = step;
  }
  entry = saturated(exit);
  condition = 1;
}

double ErrorDetail::mean_square_root() const {
  // The wider exponent keeps the squares of f64's smallest errors from vanishing.
  long double squares = 0;
  for (const long double sample : samples) squares += sample * sample;
  return static_cast<double>(std::sqrt(squares / static_cast<long double>(samples.size())));
}

void ErrorDetail::add_scaled(double factor, const ErrorDetail& other) {
  for (std::size_t i = 0; i < samples.size(); ++i) samples[i] += factor * other.samples[i];
}

void ErrorDetail::add_squares(double factor, const ErrorDetail& other) {
  for (std::size_t i = 0; i < samples.size(); ++i)
    samples[i] += factor * other.samples[i] * other.samples[i];
}

void ErrorDetail::add_drift(double size) {
  for (double& sample : samples) sample += size;
}

void ErrorDetail::add_signed(std::uint64_t key, double size) {
  std::uint64_t bits = (key + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 32) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 29) * 0x94d049bb133111eb;
  for (double& sample : samples) {
    sample += std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) ^ (bits >> 63 << 63));
    bits <<= 1;
  }
}

void ErrorDetail::add_rounding(double value, double size) {
  add_signed(std::rotl(std::bit_cast<std::uint64_t>(std::abs(value)), 23) ^
                 std::bit_cast<std::uint64_t>(size),
             std::copysign(size, value));
}

}  // namespace consistency::reference
