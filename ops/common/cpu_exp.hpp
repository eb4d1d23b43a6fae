#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

namespace consistency::ops::cpu {

/// e^x for x up to 0, within 2 ULP. Loops over it vectorise, and unlike a vector math library's,
/// its bits are the same on every processor.
template <class A>
A exp_of_negative(A x) {
  using Limits = std::numeric_limits<A>;
  constexpr bool is_double = std::is_same_v<A, double>;
  using Bits = std::conditional_t<is_double, std::uint64_t, std::uint32_t>;
  constexpr A underflow = is_double ? -750 : -105;
  constexpr int degree = is_double ? 13 : 7;
  // ln 2 in two parts, the first so short that its multiples are exact.
  constexpr A ln2_high = is_double ? 0x1.62e42feep-1 : 0x1.63p-1;
  constexpr auto ln2_low = static_cast<A>(std::numbers::ln2_v<long double> - ln2_high);
  // Adding this rounds to a whole number, which is then in the lowest bits.
  constexpr A rounder = A{1.5} / Limits::epsilon();

  x = x < underflow ? underflow : x;
  const A shifted = x * std::numbers::log2e_v<A> + rounder;
  const A power = shifted - rounder;
  const A rest = x - power * ln2_high - power * ln2_low;
  constexpr auto taylor = [] {
    std::array<A, degree + 1> terms{};
    long double factorial = 1;
    for (int n = 0; n <= degree; factorial *= ++n)
      terms[degree - n] = static_cast<A>(1 / factorial);
    return terms;
  }();
  A series = taylor[0];
#pragma GCC unroll 16
  for (int n = 1; n <= degree; ++n) series = series * rest + taylor[n];

  // In two steps, so that a subnormal result is rounded once.
  const Bits exponent = std::bit_cast<Bits>(shifted) + (Limits::max_exponent - 1 + 64);
  return series * std::bit_cast<A>(static_cast<Bits>(exponent << (Limits::digits - 1))) *
         A{0x1p-64};
}

}  // namespace consistency::ops::cpu
