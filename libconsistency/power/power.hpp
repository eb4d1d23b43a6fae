#pragma once

#include "libconsistency/power/survey.hpp"
#include "libconsistency/report/report.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency::power {

/// One fault in one tensor.
struct FaultResult {
  FaultSite slot;
  Fault fault;
  bool is_exercised;  ///< False if the fault never changes a value under this spec.
  std::uint64_t seeds_caught;
  std::string remedy = {};  ///< A change that was tried, and caught it. Empty if none did.
};

/// The result of the `power` command: which planted faults one spec catches. `measure` makes it.
struct PowerReport {
  std::string file = {};
  std::string name;
  std::size_t cases;
  std::string tolerance;
  Seed first_seed;
  std::uint64_t seed_count;
  std::vector<FaultResult> trials = {};
  /// The smallest constant relative error that every seed catches.
  std::vector<std::pair<FaultSite, double>> smallest_errors = {};

  bool is_caught(const FaultResult& trial) const { return trial.seeds_caught == seed_count; }
};

/// Gives a spec's cases, with changes on top of the user's own. May throw BadInput.
using CaseLoader = std::function<std::vector<Spec>(const Overrides& changes)>;

/// Every kind of `--edges` comes up within this many seeds.
inline constexpr std::uint64_t usual_seed_count = 8;

/// Plants every fault in every tensor, then tries changes to the spec on those that were missed.
PowerReport measure(const CaseLoader& load, const Catalogue& catalogue, const SurveyPlan& plan);

/// Plants faults under the suggested tolerance, and lists those that only "derived" catches.
void add_misses(Suggestion& suggestion, const Spec& spec, std::span<const ContextReport> contexts,
                const Catalogue& catalogue, const SurveyPlan& plan);

}  // namespace consistency::power
