#include "libconsistency/numbers/screen_sum.hpp"

#include "libconsistency/core/vectorised.hpp"

namespace consistency::reference {

template <class Held>
void Sum<Screened<Held>>::add_tf32_product(Number a, Number b) {
  const Store tf32(tf32_format);
  const Number left = a.stored_in(tf32), right = b.stored_in(tf32);
  const Number term = left * right;
  *this += term;
  const int truncated = int{left.variance() > a.variance()} + int{right.variance() > b.variance()};
  totals_.tf32_bias += truncated * tf32_format.unit_roundoff() * static_cast<double>(term.value());
}

/// The lanes are fixed, so every instruction set adds in the same order.
template <class Held>
template <class Term>
void Sum<Screened<Held>>::add_in_lanes(Index count, Term term) {
  constexpr Index lanes = 8;
  const Index taken = count / lanes * lanes;
  vectorised([&, term] {
    std::array<Real, lanes> values{};
    std::array<double, lanes> counts{}, squares{}, variances{};
    for (Index k = 0; k < taken; k += lanes) {
#pragma omp simd
      for (Index lane = 0; lane < lanes; ++lane) {
        const Real value = term(k + lane).value();
        counts[lane] += value != 0 ? 1 : 0;
        values[lane] += value;
        squares[lane] += static_cast<double>(value * value);
        variances[lane] += term(k + lane).variance();
      }
    }
    for (Index lane = 0; lane < lanes; ++lane) {
      totals_.count += counts[lane];
      totals_.value += values[lane];
      totals_.squares += squares[lane];
      totals_.variance += variances[lane];
    }
  });
  for (Index k = taken; k < count; ++k) *this += term(k);
}

template <class Held>
void Sum<Screened<Held>>::add_each(std::span<const Number> terms) {
  add_in_lanes(std::ssize(terms), [x = terms.data()](Index k) { return x[k]; });
}

template <class Held>
void Sum<Screened<Held>>::add_products(std::span<const Number> left,
                                       std::span<const Number> right) {
  if (left.size() < 64 || rules_->tf32) {
    for (std::size_t k = 0; k < left.size(); ++k) add_product(left[k], right[k]);
    return;
  }
  // In a long sum the products' own roundings hardly count.
  add_in_lanes(std::ssize(left), [x = left.data(), y = right.data()](Index k) {
    const Linearised<Real> at = Multiply::at(x[k].value(), y[k].value());
    return Number(at.value, at.linear_variance(x[k].variance(), y[k].variance()));
  });
}

template <class N>
N largest_of(std::span<const N> numbers) {
  constexpr Index lanes = 16;
  using Real = typename N::Real;
  const auto raise = [](Real& most, Real value) {
    most = value > most || std::isnan(value) ? value : most;
  };
  std::array<Real, lanes> most;
  most.fill(-INFINITY);
  const Index taken = std::ssize(numbers) / lanes * lanes;
  vectorised([&, x = numbers.data()] {
    for (Index k = 0; k < taken; k += lanes) {
#pragma omp simd
      for (Index lane = 0; lane < lanes; ++lane) raise(most[lane], x[k + lane].value());
    }
  });
  for (const N& number : numbers.subspan(taken)) raise(most[0], number.value());
  for (const Real value : most) raise(most[0], value);
  return {most[0], 0};
}

template Screen largest_of(std::span<const Screen>);
template ScreenWide largest_of(std::span<const ScreenWide>);
template class Sum<Screen>;
template class Sum<ScreenWide>;

}  // namespace consistency::reference
