#pragma once

#include "libconsistency/report/page.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency {

/// The lines of MXNet's check_consistency, which people search their logs for, then the evidence.
/// `in_full` adds the tensors' first values and the explanation.
void print_failure(Page& page, const Finding& finding, bool in_full);

/// One line, for a list of many.
std::string failure_summary(const Failure& failure);

}  // namespace consistency
