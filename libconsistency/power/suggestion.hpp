#pragma once

#include "libconsistency/power/power.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency::power {

/// Plants faults under the suggested tolerance, and lists those that only "derived" catches.
void add_misses(Suggestion& suggestion, const Spec& spec, std::span<const ContextReport> contexts,
                const Catalogue& catalogue, const SurveyPlan& plan);

}  // namespace consistency::power
