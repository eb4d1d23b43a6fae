#pragma once

#include <array>
#include <span>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/core/shape.hpp"

namespace consistency::reference {

struct Truncation;

/// A sum whose order a kernel is free to choose. It starts from a zero, takes terms by `+=`, and
/// gives `total()`. A contraction starts one with a Truncation and uses `add_product`, whose
/// factors TF32 may round. A scatter uses `update_atomically` and `allow_atomic_flush()`.
/// `magnitude()` is the root of the terms' summed squares, for numbers that have errors. Each
/// number type specialises it.
template <class N>
class Sum;

/// The elements of an intermediate tensor, from the node that `set`s them to those that read them
/// with `at`. Each number type specialises it.
template <class N>
class Column;

/// The partial sums of some terms, added in order in 1, 4 and 16 interleaved lanes as vector code
/// does. A scan passes the same one to each `total`, which then looks only at the new terms.
class PartialSums {
 public:
  /// `terms` begin with those of the last call.
  void catch_up(std::span<const long double> terms, const FloatFormat& format);

  /// The summed squares of the partial sums, for the worst number of lanes.
  long double squares() const;
  /// The most that rounding each term adds up to: to its own partial sum's spacing, to the largest
  /// one's, or to half of that. Equal terms all round one way, and those of a ramp may.
  long double drift() const;

 private:
  struct Lanes {
    std::size_t count;
    std::array<long double, 16> sums{};
    long double squares = 0;
    long double drift = 0;
  };

  std::array<Lanes, 3> orders_{{{1}, {4}, {16}}};
  std::size_t seen_ = 0;
  long double largest_ = 0;
  long double spacing_ = 0;
  std::array<long double, 2> drifts_{};
};

}  // namespace consistency::reference
