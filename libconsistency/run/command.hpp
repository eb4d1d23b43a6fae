#pragma once

#include "libconsistency/report/report.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency {

/// Tells a report that it is of case `index` of `file`, and the shell command that runs it alone.
void place_in_file(CaseReport& report, const std::string& file, std::size_t index,
                   const std::string& program, const Overrides& overrides);

}  // namespace consistency
