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
  std::uint64_t seeds = 0;                     ///< That it rests on: those without a defect.
  std::optional<double> wanted_rate = {};
  double flake_rate = 1;  ///< The most that it can have, at 95% confidence.
  Names missed = {};      ///< The planted faults that would pass, and that "derived" catches.
  std::string remark = {};
};

/// The fixed tolerances that some seeds would have needed.
class ToleranceStats {
 public:
  /// Takes in one pair of tensors, of the one seed that this stands for so far.
  void measure(DType dtype, const Tensor& a, const Tensor& b);
  void merge(const ToleranceStats& other);

  /// For at most `flake_rate`; without one, for no failure on these seeds.
  Suggestion suggest(std::optional<double> flake_rate) const;

 private:
  /// The values of atol over rtol that are tried.
  static constexpr std::array ratios{1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1e0, 1e1, 1e2, 1e4};

  struct Need {
    std::array<Histogram, ratios.size()> rtols;  ///< The least that each seed passes with.
    Histogram magnitudes;                        ///< The mean of each tensor.
  };

  std::map<DType, Need> needs_;
};

}  // namespace consistency
