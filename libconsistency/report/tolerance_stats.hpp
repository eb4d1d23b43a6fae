#pragma once

#include <array>
#include <optional>

#include "libconsistency/compare/tolerance.hpp"
#include "libconsistency/core/tensor.hpp"
#include "libconsistency/core/text.hpp"
#include "libconsistency/report/histogram.hpp"

namespace consistency {

/// A fixed tolerance for a test suite that must have one.
struct Suggestion {
  std::map<DType, Allowance> tolerances = {};  ///< Empty where none can hold.
  std::uint64_t seeds = 0;                     ///< How many seeds without a defect it is based on.
  std::optional<double> wanted_rate = {};
  double flake_rate = 1;  ///< An upper limit, at 95% confidence.
  Names missed = {};      ///< The planted faults that would pass, and that "derived" catches.
  std::string remark = {};
};

/// Statistics of the fixed tolerance that each seed needed in order to pass, for
/// --suggest-tolerance. Each seed measures its own, and they are merged over the sweep.
class ToleranceStats {
 public:
  /// Adds one pair of tensors. All calls must be for the same seed, and come before any `merge`.
  void measure(DType dtype, const Tensor& a, const Tensor& b);
  void merge(const ToleranceStats& other);

  /// A tolerance that fails on at most `flake_rate` of seeds. With no rate, one that passes all the
  /// seeds that were measured.
  Suggestion suggest(std::optional<double> flake_rate) const;

 private:
  /// The values of atol over rtol that are tried.
  static constexpr std::array ratios{1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1e0, 1e1, 1e2, 1e4};

  /// The statistics of one dtype.
  struct DtypeStats {
    std::array<Histogram, ratios.size()> rtols;  ///< The least rtol that each seed needs.
    Histogram magnitudes;                        ///< The mean of each tensor.
  };

  std::map<DType, DtypeStats> by_dtype_;
};

}  // namespace consistency
