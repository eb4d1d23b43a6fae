#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/run/assessment.hpp"
#include "libconsistency/run/run_group.hpp"

namespace consistency {

/// Checks one case, a seed at a time: draw, run each context, compare, explain. One for each
/// thread.
class Checker {
 public:
  /// `contexts` are the places of those that can run. Each runs `repeats` times on a seed's inputs.
  Checker(const Spec& spec, const Catalogue& catalogue, const std::vector<int>& contexts,
          int repeats, ReportExtras extras = {});

  /// Throws BadInput or CannotTest. A kernel's crash is a failure.
  Tally check(Seed seed);

 private:
  /// Gives the crash, if there is one.
  std::optional<Failure> run(ContextRun& outcome, Seed schedule, Seed seed);
  /// These two return false where a kernel crashed unexpectedly.
  bool run_all(std::vector<ContextRun>& outcomes, Seed seed, int repeat, Tally& tally);
  bool check_round(const RunGroup& round, Tensors values, Seed seed, Tally& tally);

  const Spec& spec_;
  const Catalogue& catalogue_;
  int repeats_;
  ReportExtras extras_;
  std::vector<RunGroup> rounds_;
  std::vector<std::unique_ptr<Runner>> runners_;  ///< By context.
};

}  // namespace consistency
