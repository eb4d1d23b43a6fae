#pragma once

#include "libconsistency/power/fault_trial.hpp"

namespace consistency::power {

/// A place to plant faults: one target, in the contexts of one precision.
struct FaultSite {
  std::string precision;
  std::string target;

  auto operator<=>(const FaultSite&) const = default;
};

using FaultAtSite = std::pair<FaultSite, Fault>;

/// Which planted faults a spec catches on one seed. `survey` makes one for each seed. A fault
/// counts as caught if any of the spec's cases catches it.
struct Survey {
  std::vector<FaultSite> slots;  ///< In the order of the contexts and of the program.
  std::map<FaultAtSite, Detection> detections;
  /// The smallest constant relative error that is caught. Infinite if even 100% is missed.
  std::map<FaultSite, double> smallest_errors;
};

struct SurveyPlan {
  Seed first_seed = 0;
  std::uint64_t seed_count = 1;
  unsigned jobs = 1;
  /// If set, only the faults that it accepts are planted, and `smallest_errors` is left empty.
  std::function<bool(const FaultAtSite&)> only = nullptr;
};

/// One for each seed.
std::vector<Survey> survey(std::span<const Spec> cases, const Catalogue& catalogue,
                           const SurveyPlan& plan);

}  // namespace consistency::power
