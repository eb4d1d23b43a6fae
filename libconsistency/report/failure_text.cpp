#include "libconsistency/report/failure_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace consistency {
namespace {

/// NaN's sign means nothing, and differs between processors.
std::string six_decimals(double value) {
  if (std::isnan(value)) return "nan";
  return std::abs(value) < 1e15 ? fmt::format("{:f}", value) : fmt::format("{:e}", value);
}

/// Prints six decimals, unless that would round the tolerance to a different value.
std::string tolerance_text(double value) {
  const std::string fixed = six_decimals(value);
  return std::strtod(fixed.c_str(), nullptr) == value ? fixed : fmt::format("{:g}", value);
}

std::string array_text(const Excerpt& excerpt) {
  const auto is_awkward = [](double value) {
    return value != 0 && (std::abs(value) < 1e-4 || std::abs(value) >= 1e8);
  };
  const bool scientific = std::ranges::any_of(excerpt.values, is_awkward);
  Names values;
  for (const double value : excerpt.values) {
    values.push_back(std::isnan(value) ? "nan"
                     : scientific      ? fmt::format("{:.8e}", value)
                                       : fmt::format("{:.8f}", value));
  }
  const std::size_t rank = excerpt.shape.size();
  const Index shown = std::ssize(values);
  const std::string ending = shown == element_count(excerpt.shape) ? std::string(rank, ']') + ")"
                             : rank > 0 && shown == excerpt.shape.back() ? "], …"
                                                                         : ", …";
  return fmt::format("array({}{}{}", std::string(rank, '['), fmt::join(values, ", "), ending);
}

void print_comparison(Page& page, const Finding& finding, bool in_full) {
  const Failure& failure = *finding.failure;
  const std::string limit =
      failure.allowance ? fmt::format("rtol={}, atol={}", tolerance_text(failure.allowance->rtol),
                                      tolerance_text(failure.allowance->atol))
                        : fmt::format("bound={:.3g} ({})", failure.bound, finding.in->tolerance);
  page.line("Items are not equal:");
  page.line(fmt::format("Error {} exceeds tolerance {}.  Location of maximum error:{}, a={}, b={}",
                        six_decimals(failure.error), limit, location_text(failure.location),
                        six_decimals(failure.a), six_decimals(failure.b)));
  if (in_full) {
    page.line(" a: " + array_text(failure.a_excerpt));
    page.line(" b: " + array_text(failure.b_excerpt));
  }
  // Against the reference, the explanation says all of this.
  if (failure.b_context == reference_context && in_full) return;
  // Six decimals may not tell the two values apart.
  const std::string values =
      std::abs(failure.a - failure.b) < 1e-5
          ? fmt::format(" At the worst, a={} and b={}.", value_text(failure.a, failure.dtype),
                        value_text(failure.b, failure.dtype))
          : "";
  page.line(fmt::format(
      "  a is {} and b is {}. {}{} of {} of {} {}.{}", side_text(*finding.in, failure.a_context),
      side_text(*finding.in, failure.b_context), failure.is_estimate ? "An estimated " : "",
      failure.failed, counted(failure.elements, "element"), failure.tensor,
      failure.failed == 1 ? "fails" : "fail", values));
}

}  // namespace

std::string side_text(const CaseReport& report, int context) {
  if (context == reference_context) return "the reference";
  return fmt::format("{} ({})", context_text(context), report.contexts[context].name);
}

std::string cause_text(const Explanation& explanation) {
  Names wrong;
  for (const int context : explanation.wrong_contexts) wrong.push_back(context_text(context));
  if (explanation.cause == Cause::unknown) return "unknown";
  if (explanation.is_undecidable)
    return fmt::format("{}, and a bug cannot be ruled out", name_of(explanation.cause));
  return wrong.empty() ? fmt::format("{}, not a bug", name_of(explanation.cause))
                       : "defect in " + listed(wrong);
}

std::string share_text(double share) {
  if (share == 0) return "0%";
  if (share >= 0.99 && share < 1) return "99%";
  return std::isinf(share) ? "infinite"
         : share > 10      ? rough_text(share) + "×"
                           : rough_text(100 * share) + "%";
}

void print_failure(Page& page, const Finding& finding, bool in_full) {
  const Failure& failure = *finding.failure;
  const char* const pass = failure.phase == Phase::train ? "Train" : "Predict";
  if (failure.guard.empty()) {
    page.line(fmt::format("{} Err: {} vs {} at {}", pass, context_text(failure.a_context),
                          context_text(failure.b_context), failure.label),
              Page::Style::bad);
    print_comparison(page, finding, in_full);
  } else {
    const std::string breach =
        failure.tensor.empty()
            ? fmt::format("broke a guard ({})", failure.guard)
            : fmt::format("broke a guard at {} ({})", failure.tensor, failure.guard);
    const bool is_plain = failure.guard == "crashed" || failure.guard == "hung";
    page.line(fmt::format("{} Err: {} {}", pass, context_text(failure.a_context),
                          is_plain ? failure.guard : breach),
              Page::Style::bad);
  }
  page.line(fmt::format("  Cause: {}.", cause_text(failure.explanation)), Page::Style::heading);
  if (!in_full) return;
  // A sentence stays on one line, where a search can find it.
  for (const std::string& sentence : failure.explanation.sentences) page.line("    " + sentence);
  if (failure.map && page.has_colour()) print_map(page, failure);
}

std::string failure_summary(const Failure& failure) {
  const std::string what =
      failure.guard.empty()
          ? fmt::format("Error {} at {}{}, {} vs {}", rough_text(failure.error), failure.tensor,
                        location_text(failure.location), context_text(failure.a_context),
                        context_text(failure.b_context))
          : fmt::format("{} {}", failure.guard, failure.tensor);
  return fmt::format("{}: {}", what, cause_text(failure.explanation));
}

}  // namespace consistency
