#pragma once

#include "libconsistency/reference/definitions.hpp"
#include "ops/common/axes.hpp"

// Formulas that several references are written in.
namespace consistency::reference {

template <class N>
using Terms = std::function<N(Index)>;

template <class N>
N sum_of(Index count, const Terms<N>& term) {
  Sum<N> sum;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum.total();
}

template <class N>
struct Moments {
  N mean;
  N squares;  ///< Of the distances from the mean.

  Moments(Index count, const Terms<N>& term)
      : mean(inexact(sum_of(count, term) / count)),
        squares(sum_of<N>(count, [&](Index i) { return square(term(i) - mean); })) {
    // Welford's mean subtracts an infinite term from itself, and its squares join through the
    // squared gap between two parts, times a count.
    mean = assuming_finite(mean, mean);
    squares = assuming_finite(squares, 2 * count * squares);
  }
};

/// The sum of exponentials is `sum * exp(shift)`.
template <class N>
struct Exponentials {
  N shift;
  N sum;

  Exponentials(Index count, const Terms<N>& term) {
    long double largest = -std::numeric_limits<long double>::infinity();
    for (Index i = 0; i < count; ++i) largest = std::max<long double>(largest, term(i).value());
    shift = N::exactly(largest);
    sum = sum_of<N>(count, [&](Index i) { return exp(term(i) - shift); });
  }

  N probability(const N& x) const { return exp(x - shift) / sum; }
  N log_sum() const { return shift + log(sum); }
};

/// Sets element `place(i)` of a tensor of `size` to `value(i)`, and those that this misses to zero.
template <class N>
void set_through(Scope<N>& scope, const Writer<N>& target, Index size, const ops::Strided& place,
                 const std::type_identity_t<Terms<N>>& value) {
  scope.elements(place.count(), [&](Index i) { target.set(place(i), value(i)); });
  if (place.count() == size) return;
  std::vector<bool> is_set(size);
  for (Index i = 0; i < place.count(); ++i) is_set[place(i)] = true;
  scope.elements(size, [&](Index i) {
    if (!is_set[i]) target.set(i, 0);
  });
}

/// Zero, with the error that a kernel adds by keeping `part` of a sum in the storage type.
template <class N>
N error_of_storing(const N& part) {
  const N value = N::exactly(part.value());
  return std::isfinite(part.value()) ? stored(value) - value : N(0);
}

}  // namespace consistency::reference
