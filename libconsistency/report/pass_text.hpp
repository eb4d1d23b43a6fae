#pragma once

#include "libconsistency/report/page.hpp"
#include "libconsistency/report/report.hpp"

// The parts of the text report that say what a pass is worth.
namespace consistency {

/// Each tensor's largest error.
void print_margins(Page& page, const SweepSummary& total, bool names_seeds);

/// For each tensor and context, the smallest error that would have failed in some case.
void print_sensitivities(Page& page, std::span<const CaseReport> cases);

void print_needed_freedoms(Page& page, const SweepSummary& total);

}  // namespace consistency
