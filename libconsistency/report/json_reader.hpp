#pragma once

#include "libconsistency/report/report.hpp"

namespace consistency {

/// What `json_report` wrote, but for its suggestions. Throws BadInput with the place in `file`.
std::vector<CaseReport> read_report(std::string_view text, const std::string& file);

}  // namespace consistency
