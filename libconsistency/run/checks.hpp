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

/// Reports what the kernels did to memory that they should not have.
void check_guards(const ContextRun& run, SeedResult& result);

/// Notes the results and gradients that a context did not give, and which of those it `owed`.
void check_missing(const ContextRun& run, const Names& owed, SeedResult& result);

/// Checks one run against its derived bounds. Returns whether some element could have failed.
bool check_against_bounds(const JudgedRun& judged, ReportExtras extras, SeedResult& result);

/// Compares two runs under a fixed tolerance. Under the derived one, it only gathers
/// ToleranceStats. Returns, for `earlier` and for `later`, whether some element could have failed.
std::pair<bool, bool> check_pair(const Tolerance& tolerance, JudgedRuns& runs, std::size_t earlier,
                                 std::size_t later, ReportExtras extras, SeedResult& result);

/// Records the results in `again` that differ from those in `first`, which had the same inputs.
void check_repeat(JudgedRuns& first, JudgedRuns& again, SeedResult& result);

// Helpers for the checks above.

/// A Failure with side `a` filled in. The caller adds side `b` and the explanation.
Failure start_failure(const ContextRun& a, Phase phase, TensorId id, const Comparison& comparison);

/// Warns where a tensor passed but was barely tested, as when it is all zero.
void warn_of_coverage(const ContextRun& run, TensorId id, const Coverage& coverage,
                      SeedResult& result);

}  // namespace consistency
