#pragma once

#include "libconsistency/hunt/trial_runner.hpp"

// A hunt varies one case until something breaks. The BaseCase finds the case's dimensions and makes
// specs, the Plan orders the trials, the TrialRunner runs them, and `narrow_down` explains a
// failure.
namespace consistency::hunt {

struct Result {
  CaseReport report;
  std::optional<Spec> spec;  ///< That of a finding's report.
};

/// A report for each finding, and then that of the case as written, with the hunt's record.
/// `program` goes into the commands that replay. Throws BadInput for a spec that has a recording.
std::vector<Result> hunt(const Spec& spec, const Catalogue& catalogue, const Options& options,
                         const std::string& program);

}  // namespace consistency::hunt
