#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

// A seed must draw the same bits on every machine, and the C library's log and sine differ in the
// last bit between versions and instruction sets. These use correctly rounded operations only, and
// no branches, so that loops over them vectorise. Changing one changes what stored seeds draw.
namespace consistency::portable {
namespace detail {

template <std::size_t Terms>
double polynomial(const std::array<double, Terms>& coefficients, double x) {
  double sum = 0;
#pragma GCC unroll 16
  for (std::size_t i = 1; i <= Terms; ++i) sum = sum * x + coefficients[Terms - i];
  return sum;
}

/// 1/first, 1/(first + 2), ...: the series of atanh.
template <std::size_t Terms>
constexpr std::array<double, Terms> odd_reciprocals(int first) {
  std::array<double, Terms> coefficients{};
  for (double& coefficient : coefficients) {
    coefficient = 1.0 / first;
    first += 2;
  }
  return coefficients;
}

/// 1/first!, -1/(first + 2)!, ...: the series of cosine from 0, and of sine from 1.
constexpr std::array<double, 9> alternating_factorials(int first) {
  std::array<double, 9> coefficients{};
  double factorial = 1;
  for (double& coefficient : coefficients) {
    coefficient = 1 / factorial;
    factorial *= -(first + 1) * (first + 2);
    first += 2;
  }
  return coefficients;
}

/// x = mantissa * 2^exponent, with the mantissa within a factor of sqrt(2) of 1.
struct Reduced {
  double mantissa;
  double exponent;

  explicit Reduced(double x) {
    const auto bits = std::bit_cast<std::int64_t>(x);
    const std::int64_t above = bits - std::bit_cast<std::int64_t>(std::numbers::sqrt2 / 2);
    mantissa = std::bit_cast<double>(bits - (above & -(std::int64_t{1} << 52)));
    // Through 32 bits, which all vector code can shift and convert.
    exponent = static_cast<std::int32_t>(static_cast<std::uint64_t>(above) >> 32) >> 20;
  }
};

/// An unevaluated sum of two doubles, for twice the digits.
struct Wide {
  double high;
  double low = 0;
};

inline Wide operator+(Wide a, Wide b) {
  const double sum = a.high + b.high;
  const double from_b = sum - a.high;
  return {sum, (a.high - (sum - from_b)) + (b.high - from_b) + a.low + b.low};
}

inline Wide operator*(Wide a, Wide b) {
  const double product = a.high * b.high;
  return {product, std::fma(a.high, b.high, -product) + a.high * b.low + a.low * b.high};
}

inline Wide operator/(double a, Wide b) {
  const double quotient = a / b.high;
  return {quotient, (std::fma(-quotient, b.high, a) - quotient * b.low) / b.high};
}

}  // namespace detail

// Both logarithms use log(m) = 2 atanh(s), with s = (m - 1) / (m + 1).
/// Within 3 ULP. `x` is positive and normal.
inline double log(double x) {
  using namespace detail;
  constexpr auto series = odd_reciprocals<10>(3);
  const Reduced reduced(x);
  const double s = (reduced.mantissa - 1) / (reduced.mantissa + 1);
  const double square = s * s;
  return reduced.exponent * std::numbers::ln2 + 2 * (s + s * square * polynomial(series, square));
}

/// Within 0.501 ULP, so nearly always the nearest double.
inline double rounded_log(double x) {
  using namespace detail;
  constexpr auto tail = odd_reciprocals<12>(7);
  constexpr Wide ln2{std::numbers::ln2, 2.3190468138462996e-17};
  const Reduced reduced(x);
  const Wide s = (reduced.mantissa - 1) / (Wide{reduced.mantissa} + Wide{1});
  const Wide square = s * s;
  Wide series{polynomial(tail, square.high)};
#pragma GCC unroll 3
  for (int odd = 5; odd > 0; odd -= 2)
    series = series * square + 1 / Wide{static_cast<double>(odd)};
  const Wide result = Wide{reduced.exponent} * ln2 + Wide{2} * s * series;
  return result.high + result.low;
}

struct Direction {
  double cosine;
  double sine;
};

/// The point on the unit circle after `turns` of a full turn, for `turns` in [0, 1).
inline Direction direction(double turns) {
  using namespace detail;
  constexpr auto cosine_series = alternating_factorials(0);
  constexpr auto sine_series = alternating_factorials(1);
  const int quarters = (static_cast<int>(8 * turns) + 1) / 2;
  const double angle = (4 * turns - quarters) * (std::numbers::pi / 2);
  const double cosine = polynomial(cosine_series, angle * angle);
  const double sine = angle * polynomial(sine_series, angle * angle);
  const Direction turned = (quarters & 1) != 0 ? Direction{-sine, cosine} : Direction{cosine, sine};
  return (quarters & 2) != 0 ? Direction{-turned.cosine, -turned.sine} : turned;
}

}  // namespace consistency::portable
