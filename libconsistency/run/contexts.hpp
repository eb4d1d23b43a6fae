#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/report/report.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

/// The places of the contexts that can run the spec here. Describes each in `report`, with a
/// problem for each that cannot and is not optional.
std::vector<int> survey_contexts(const Spec& spec, const Catalogue& catalogue, CaseReport& report);

}  // namespace consistency
