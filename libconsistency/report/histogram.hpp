#pragma once

#include <cstdint>
#include <limits>
#include <map>

namespace consistency {

/// Counts non-negative numbers in ten bins a decade, with round edges: 1, 1.2, 1.5, 2, 2.5, 3, 4,
/// 5, 6, 8. Its memory is bounded, and merging gives the same counts in any order.
struct Histogram {
  /// By upper edge, which a bin includes. Zero and infinity have bins of their own.
  std::map<double, std::uint64_t> bins;

  void add(double value);
  void merge(const Histogram& other);

  std::uint64_t count() const { return count_up_to(std::numeric_limits<double>::infinity()); }
  std::uint64_t count_up_to(double edge) const;
  /// The lowest bin edge that at most `above` of the counted numbers exceed.
  double edge_leaving(std::uint64_t above) const;
};

}  // namespace consistency
