#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "ops/common/cpu.hpp"

// Reductions of `term(0)` to `term(count - 1)`, in lanes that the compiler can vectorise.
namespace consistency::ops::cpu {

inline constexpr Index lanes = 8;
inline constexpr Index chunk = 256;

/// Chunks are summed in lanes, and their sums as a tree.
template <class A, class Term>
A tree_sum(Index count, const Term& term) {
  std::array<A, 64> levels;  // Level k holds the sum of 2^k chunks, where bit k of `chunks` is set.
  std::uint64_t chunks = 0;
  for (Index first = 0; first < count; first += chunk, ++chunks) {
    const Index end = std::min(count, first + chunk);
    std::array<A, lanes> partial{};
    Index i = first;
    for (; i + lanes <= end; i += lanes) {
      for (Index lane = 0; lane < lanes; ++lane) partial[lane] += term(i + lane);
    }
    A sum = ((partial[0] + partial[4]) + (partial[2] + partial[6])) +
            ((partial[1] + partial[5]) + (partial[3] + partial[7]));
    for (; i < end; ++i) sum += term(i);
    std::size_t level = 0;
    for (; (chunks >> level & 1) != 0; ++level) sum += levels[level];
    levels[level] = sum;
  }
  A total = 0;
  for (std::size_t level = 0; chunks >> level != 0; ++level) {
    if ((chunks >> level & 1) != 0) total += levels[level];
  }
  return total;
}

/// NaN is passed over.
template <class A, class Term>
A largest(Index count, const Term& term) {
  A most = -std::numeric_limits<A>::infinity();
#pragma omp simd reduction(max : most)
  for (Index i = 0; i < count; ++i) most = term(i) > most ? term(i) : most;
  return most;
}

template <class A>
struct Moments {
  A count = 0;
  A mean = 0;
  A squares = 0;  ///< The sum of squared distances from the mean.

  void add(A x) {
    const A distance = x - mean;
    mean += distance / ++count;
    squares += distance * (x - mean);
  }

  void merge(const Moments& other) {
    if (other.count == 0) return;
    const A distance = other.mean - mean;
    const A share = other.count / (count + other.count);
    if (count > 0) squares += distance * distance * count * share;
    squares += other.squares;
    mean += distance * share;
    count += other.count;
  }
};

/// Welford's method in each lane of a chunk, and Chan's to join them.
template <class A, class Term>
Moments<A> moments(Index count, const Term& term, Index start = 0) {
  // Split a long run in halves, or late chunks would be lost in the rounding of a large total.
  if (const Index half = count / 2 / chunk * chunk; half > chunk * chunk) {
    Moments<A> both = moments<A>(half, term, start);
    both.merge(moments<A>(count - half, term, start + half));
    return both;
  }
  Moments<A> all;
  for (Index first = 0; first < count; first += chunk) {
    std::array<Moments<A>, lanes> partial;
    for (Index i = first; i < std::min(count, first + chunk); ++i)
      partial[i % lanes].add(term(start + i));
    for (Index lane = 1; lane < lanes; ++lane) partial[0].merge(partial[lane]);
    all.merge(partial[0]);
  }
  return all;
}

/// The sum of exponentials, held as `sum * exp(shift())` and rescaled as the maximum grows.
template <class A>
struct OnlineSoftmax {
  A max = -std::numeric_limits<A>::infinity();
  A sum = 0;

  A shift() const { return std::isinf(max) ? 0 : max; }

  /// Raises the maximum, and returns the factor by which that shrinks what came before.
  A raise(A candidate) {
    if (!(candidate > max)) return 1;
    const A before = std::exchange(max, candidate);
    const A factor = std::exp(before - shift());
    sum *= factor;
    return factor;
  }

  template <class Term>
  static OnlineSoftmax of(Index count, const Term& term) {
    OnlineSoftmax state;
    for (Index first = 0; first < count; first += chunk) {
      const Index length = std::min(chunk, count - first);
      state.raise(largest<A>(length, [&](Index i) { return term(first + i); }));
      state.sum +=
          tree_sum<A>(length, [&](Index i) { return std::exp(term(first + i) - state.shift()); });
    }
    return state;
  }

  /// What to divide `exp(x - max)` by. NaN for an infinite maximum, where softmax is undefined.
  A divisor() const { return std::isinf(max) ? std::numeric_limits<A>::quiet_NaN() : sum; }
};

}  // namespace consistency::ops::cpu
