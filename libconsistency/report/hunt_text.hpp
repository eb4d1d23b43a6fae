#pragma once

#include "libconsistency/report/page.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency {

/// What was tried, what was turned down, what was left and the notes, each under its heading.
std::vector<std::pair<std::string, Names>> coverage_of(const HuntRecord& hunt);

/// The hunts of one file's cases: the findings, then what was covered.
void print_hunts(Page& page, std::span<const CaseReport> cases);

}  // namespace consistency
