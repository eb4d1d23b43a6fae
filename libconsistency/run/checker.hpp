#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/run/checks.hpp"
#include "libconsistency/run/run_group.hpp"

namespace consistency {

/// Checks one case, a seed at a time: it draws the inputs, runs each context, and puts the runs
/// through the checks. It holds each context's prepared kernels, so each thread has its own.
class Checker {
 public:
  /// `contexts` are the indices of the spec's contexts that can run. Each runs `repeats` times on a
  /// seed's inputs.
  Checker(const Spec& spec, const Catalogue& catalogue, const std::vector<int>& contexts,
          int repeats, ReportExtras extras = {}, Activity* activity = nullptr);

  /// Throws BadInput or CannotTest. A kernel's crash is a failure.
  SeedResult check(Seed seed);

 private:
  /// Whether each group draws its own rounded inputs, and none is held in f64.
  bool draws_for_each_group() const;
  /// Gives the crash, if there is one.
  std::optional<Failure> execute(ContextRun& run, Seed schedule);
  /// These two return false where a kernel crashed unexpectedly.
  bool execute_all(std::vector<ContextRun>& runs, int repeat, SeedResult& result);
  bool check_group(const RunGroup& group, Tensors values, SeedResult& result);
  /// Whether each run had some element that could have failed.
  bool compare(const RunGroup& group, JudgedRuns& runs, SeedResult& result) const;

  const Spec& spec_;
  const Catalogue& catalogue_;
  int repeats_;
  ReportExtras extras_;
  Activity* activity_;
  std::vector<RunGroup> groups_;
  std::vector<std::unique_ptr<Runner>> runners_;  ///< By context.
};

}  // namespace consistency
