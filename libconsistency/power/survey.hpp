#pragma once

#include "libconsistency/power/fault_trial.hpp"

namespace consistency::power {

/// A tensor that the contexts of one precision write.
struct Slot {
  std::string precision;
  std::string target;

  auto operator<=>(const Slot&) const = default;
};

using Planting = std::pair<Slot, Fault>;

/// What all the cases of a spec notice between them, on one seed.
struct Survey {
  std::vector<Slot> slots;  ///< In the order of the contexts and of the program.
  std::map<Planting, Detection> detections;
  /// The smallest constant relative error that is caught. Infinite where doubling is not.
  std::map<Slot, double> smallest_errors;
};

struct SurveyPlan {
  Seed first_seed = 0;
  std::uint64_t seed_count = 1;
  unsigned jobs = 1;
  /// Only these are planted, and no smallest error is sought. Unset for a whole survey.
  std::function<bool(const Planting&)> only = nullptr;
};

/// One for each seed.
std::vector<Survey> survey(std::span<const Spec> cases, const Catalogue& catalogue,
                           const SurveyPlan& plan);

}  // namespace consistency::power
