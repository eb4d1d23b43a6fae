#include "libconsistency/report/tolerance_stats.hpp"

#include <fmt/format.h>

#include <cmath>

#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/report/rate.hpp"

namespace consistency {
namespace {

/// How many of `seeds` may fail, while they still show that the rate is under `rate`.
std::uint64_t failures_allowed(double rate, std::uint64_t seeds) {
  std::uint64_t low = 0;
  for (std::uint64_t high = seeds; low + 1 < high;) {
    const std::uint64_t middle = low + (high - low) / 2;
    (rate_ruled_out(middle, seeds) <= rate ? low : high) = middle;
  }
  return low;
}

/// One ULP as an rtol, rounded up to a round number. With a smaller rtol, large elements would have
/// to match exactly.
double one_ulp(DType dtype) {
  Histogram rounded_up;
  rounded_up.add(format_of(dtype).ulp(1.0));
  return rounded_up.edge_leaving(0);
}

}  // namespace

void ToleranceStats::measure(DType dtype, const Tensor& a, const Tensor& b) {
  DtypeStats& need = by_dtype_[dtype];
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    Histogram& rtols = need.rtols.at(i);
    const double needed = std::max(rtols.edge_leaving(0), compare(a, b, {1, ratios.at(i)}).error);
    rtols = {};
    rtols.add(needed);
  }
  double total = 0;
  for (Index i = 0; i < b.size(); ++i) total += std::isfinite(b.at(i)) ? std::abs(b.at(i)) : 0;
  if (total > 0) need.magnitudes.add(total / static_cast<double>(b.size()));
}

void ToleranceStats::merge(const ToleranceStats& other) {
  for (const auto& [dtype, need] : other.by_dtype_) {
    for (std::size_t i = 0; i < ratios.size(); ++i)
      by_dtype_[dtype].rtols.at(i).merge(need.rtols.at(i));
    by_dtype_[dtype].magnitudes.merge(need.magnitudes);
  }
}

Suggestion ToleranceStats::suggest(std::optional<double> flake_rate) const {
  if (by_dtype_.empty()) return {.remark = "no seed was free of defects"};
  Suggestion suggestion{.seeds = by_dtype_.begin()->second.rtols.front().count(),
                        .wanted_rate = flake_rate};
  // A seed fails where any dtype does, so the dtypes share the failures that are allowed.
  const std::uint64_t each =
      flake_rate ? failures_allowed(*flake_rate, suggestion.seeds) / by_dtype_.size() : 0;
  suggestion.flake_rate = rate_ruled_out(each * by_dtype_.size(), suggestion.seeds);

  for (const auto& [dtype, need] : by_dtype_) {
    // Pick the pair that is tightest for an element of typical size.
    const double typical = need.magnitudes.edge_leaving(need.magnitudes.count() / 2);
    double least = INFINITY;
    for (std::size_t i = 0; i < ratios.size(); ++i) {
      const double needed = need.rtols.at(i).edge_leaving(each);
      const Allowance pair{std::max(needed, one_ulp(dtype)),
                           std::stod(fmt::format("{:.2g}", needed * ratios.at(i)))};
      if (!(pair.atol + pair.rtol * typical < least)) continue;
      least = pair.atol + pair.rtol * typical;
      suggestion.tolerances[dtype] = pair;
    }
    if (std::isfinite(least)) continue;
    suggestion.tolerances.clear();
    suggestion.remark = "on too many seeds one side is NaN or infinite, and the other is not";
    break;
  }
  return suggestion;
}

}  // namespace consistency
