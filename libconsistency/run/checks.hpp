#pragma once

#include "libconsistency/explain/explain.hpp"
#include "libconsistency/report/seed_result.hpp"
#include "libconsistency/spec/spec.hpp"

// The checks that a seed's runs go through. Each adds its failures, margins and warnings to the
// seed's result.
namespace consistency {

/// What a check can gather beyond its verdict, each at some cost.
struct ReportExtras {
  bool maps = false;
  bool evidence = false;
  bool tolerance_stats = false;
};

/// The runs of one RunGroup. Their bounds are derived on first use, so that a seed which passes a
/// fixed tolerance runs no reference.
class JudgedRuns {
 public:
  explicit JudgedRuns(std::span<const ContextRun> runs) : runs_(runs) {}

  std::span<const ContextRun> runs() const { return runs_; }
  JudgedRun operator[](std::size_t place) {
    if (results_.empty()) results_ = judge(runs_);
    return {runs_[place], results_[place]};
  }

 private:
  std::span<const ContextRun> runs_;
  std::vector<ContextResult> results_;
};

/// Reports what the kernels did that they should not have, and the results that they did not give.
void check_guards(const ContextRun& run, SeedResult& result);

/// Under the derived tolerance. Gives whether some element could have failed.
bool check_against_bounds(const JudgedRun& judged, ReportExtras extras, SeedResult& result);

/// Two runs against each other, under a fixed tolerance, or only for the tolerance's statistics.
/// Gives, for the earlier and for the later, whether some element could have failed.
std::pair<bool, bool> check_pair(const Tolerance& tolerance, JudgedRuns& runs, std::size_t earlier,
                                 std::size_t later, ReportExtras extras, SeedResult& result);

/// Notes what differs from `first`, earlier runs on the same inputs.
void check_repeat(JudgedRuns& first, JudgedRuns& again, SeedResult& result);

// For those checks:

/// A failure with all that side `a` says about it.
Failure start_failure(const ContextRun& a, Phase phase, TensorId id, const Comparison& comparison);

/// Warns where a tensor's pass says less than it seems to.
void warn_of_coverage(const ContextRun& run, TensorId id, const Coverage& coverage,
                      SeedResult& result);

}  // namespace consistency
