#pragma once

#include <array>
#include <span>

#include "libconsistency/core/dtype.hpp"

namespace consistency::reference {

/// What summing some terms in order looks like, in 1, 4 and 16 interleaved lanes as vector code
/// does.
class PartialSums {
 public:
  /// `terms` begin with those of the last call.
  void catch_up(std::span<const long double> terms, const FloatFormat& format);

  /// The summed squares of the partial sums, for the worst number of lanes.
  long double squares() const;
  /// What rounding each term to the largest partial sum's spacing, or half of it, adds up to.
  /// Equal terms all round one way.
  long double drift() const;

 private:
  struct Lanes {
    std::size_t count;
    std::array<long double, 16> sums{};
    long double squares = 0;
  };

  std::array<Lanes, 3> orders_{{{1}, {4}, {16}}};
  std::size_t seen_ = 0;
  long double largest_ = 0;
  long double spacing_ = 0;
  std::array<long double, 2> drifts_{};
};

}  // namespace consistency::reference
