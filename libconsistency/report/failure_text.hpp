#pragma once

#include "libconsistency/report/failure.hpp"
#include "libconsistency/report/page.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency {

/// Prints a failure in the words of MXNet's check_consistency, which people search their logs for,
/// and then the details. `in_full` adds the tensors' first values and the explanation.
void print_failure(Page& page, const Finding& finding, bool in_full);

inline Page::Style style_of(Status status) {
  return status == Status::pass   ? Page::Style::good
         : status == Status::fail ? Page::Style::bad
                                  : Page::Style::caution;
}

/// "ctx 1 (gpu:f32)", or "the reference".
std::string side_text(const CaseReport& report, int context);

/// "defect in ctx 1", or "rounding, not a bug".
std::string cause_text(const Explanation& explanation);

/// "61%", or for more than ten times the tolerance, "1540×".
std::string share_text(double share);

/// One line, for a list of many.
std::string failure_summary(const Failure& failure);

/// Draws the failure's error map in a few lines of text, for the slice with the worst element.
void print_map(Page& page, const Failure& failure);

}  // namespace consistency
