#pragma once

#include "libconsistency/report/page.hpp"
#include "libconsistency/report/report.hpp"

// What many runs of some cases add up to. A run is one seed of one case.
namespace consistency {

/// A context's line in a report's header.
std::string context_line(std::size_t index, const ContextReport& context);

/// The cases' summaries merged into one, without their failures.
SweepSummary total_of(std::span<const CaseReport> cases);

/// The failure rate with its interval, or the rate that is ruled out. `unit` is "seed" or "run".
std::string rate_text(const SweepSummary& summary, std::string_view unit);

/// A heading row, then the groups of failures: defects first, then the commonest.
std::vector<Names> group_table(std::span<const CaseReport> cases);

/// The rate, the groups, and how near the passes came.
void print_summary(Page& page, std::span<const CaseReport> cases, const SweepSummary& total);

/// What the spec expects to fail, and whether it did.
Names known_failure_lines(const CaseReport& report);

void print_suggestion(Page& page, const CaseReport& report);

}  // namespace consistency
