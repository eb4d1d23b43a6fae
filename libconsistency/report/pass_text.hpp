#pragma once

#include "libconsistency/report/page.hpp"
#include "libconsistency/report/report.hpp"

// The parts of a report that say what a pass is worth.
namespace consistency {

inline constexpr const char* sensitivity_title =
    "About the smallest relative error that would have failed";
inline constexpr const char* sample_title = "Only a sample was judged, with every NaN and infinity";

/// Under derived bounds, a right 16-bit result uses all of the half step that its store is allowed.
/// So a margin that passes, a tensor's or a pair's, is shown without that step.
Margin margin_to_show(const Margin& margin, const SweepSummary& total, bool is_of_pair);

/// Each tensor's largest error.
void print_margins(Page& page, const SweepSummary& total, bool names_seeds);

/// A row for each tensor and a column for each context, with the best of the cases. Or no rows.
std::vector<Names> sensitivity_table(std::span<const CaseReport> cases);

/// A row for each tensor that was not judged whole. Or no rows.
std::vector<Names> sample_table(const SweepSummary& total);

/// The freedoms that were needed, what the simulator saw, and what quantising loses.
Names remark_lines(const SweepSummary& total);

}  // namespace consistency
