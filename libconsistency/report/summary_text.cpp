#include "libconsistency/report/summary_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "libconsistency/report/failure_text.hpp"
#include "libconsistency/report/rate.hpp"

namespace consistency {
namespace {

std::string percent(double rate) { return fmt::format("{:.3g}%", 100 * rate); }
std::string one_in(double rate) { return fmt::format("1 in {:.0f}", std::floor(1 / rate)); }

/// Nearly every seed then has some element half a step off, so nearness says nothing.
bool is_bound_by_its_store(const CaseReport& report) {
  return std::ranges::count(report.summary.pairs, reference_context, &Margin::b_context) > 0 &&
         std::ranges::any_of(report.contexts, [](const ContextReport& context) {
           return is_narrower(context.dtype, context.accumulate);
         });
}

void print_nearness(Page& page, const SweepSummary& total, std::string_view unit) {
  if (!total.nearest_pass) return;
  std::vector<Names> rows;
  std::uint64_t below = 0;
  for (const double edge : {0.01, 0.1, 0.5, 0.8, 1.0}) {
    const std::uint64_t count = total.shares.count_up_to(edge) - below;
    below += count;
    if (count > 0 || !rows.empty())
      rows.push_back({"up to " + percent(edge), std::to_string(count)});
  }
  if (rows.empty()) return;
  page.line();
  page.line(fmt::format("Passing {}s, by their largest share of the tolerance:", unit));
  page.table(rows, /*has_heading=*/false);
  page.line(fmt::format("  The nearest was seed {}, with {} at {}.", total.nearest_pass->seed,
                        share_text(total.nearest_pass->share), total.nearest_pass->tensor));
}

}  // namespace

std::string context_line(std::size_t index, const ContextReport& context) {
  return fmt::format("  ctx {}  {:<9} {}{}: {}", index, context.name,
                     context.ran ? "" : "SKIPPED, ", context.backend, context.detail);
}

SweepSummary total_of(std::span<const CaseReport> cases) {
  SweepSummary total;
  for (const CaseReport& report : cases) {
    SweepSummary summary = report.summary;
    summary.failures.clear();
    total.merge(std::move(summary));
  }
  return total;
}

std::string rate_text(const SweepSummary& summary, std::string_view unit) {
  const std::uint64_t failures = summary.failed + summary.expected;
  const Rate rate = rate_of(failures, summary.decided);
  const std::string trials = counted(
      summary.decided, summary.decided < summary.runs ? fmt::format("decided {}", unit) : unit);
  if (failures == 0) {
    return fmt::format(
        "No failure in {}, which rules out a rate above {} ({}) with 95% confidence.", trials,
        percent(rate.high), one_in(rate.high));
  }
  return fmt::format("Failure rate: {} of {}, or {}. Its 95% interval is {} to {}.", failures,
                     trials, percent(rate.estimate), percent(rate.low), percent(rate.high));
}

std::vector<Names> group_table(std::span<const CaseReport> cases) {
  std::vector<FailureGroup> groups = total_of(cases).groups;
  std::ranges::stable_sort(groups, std::greater(), [](const FailureGroup& group) {
    return std::tuple(group.expected.empty(), group.cause == Cause::defect, group.seeds);
  });
  std::vector<Names> rows{{"tensor", "cause", cases.size() > 1 ? "runs" : "seeds", "worst"}};
  for (const FailureGroup& group : groups) {
    const auto has_worst = [&](const CaseReport& report) {
      return std::ranges::any_of(report.summary.groups, [&](const FailureGroup& own) {
        return own.key() == group.key() && own.worst_error == group.worst_error;
      });
    };
    std::string worst = fmt::format("seed {}", group.worst_seed);
    if (cases.size() > 1)
      worst += fmt::format(" of case {}",
                           std::ranges::find_if(cases, has_worst)->matrix_index.value_or(0));
    if (group.guard.empty()) worst += ", Error " + rough_text(group.worst_error);
    rows.push_back({group.tensor.empty() ? "-" : group.tensor,
                    fmt::format("{}{}{}", name_of(group.cause),
                                group.guard.empty() ? "" : " (" + group.guard + ")",
                                group.expected.empty() ? "" : ", expected"),
                    std::to_string(group.seeds), worst});
  }
  return rows;
}

void print_summary(Page& page, std::span<const CaseReport> cases, const SweepSummary& total) {
  const char* const unit = cases.size() > 1 ? "run" : "seed";
  if (std::ranges::none_of(cases, is_bound_by_its_store)) print_nearness(page, total, unit);
  page.line();
  page.line(rate_text(total, unit));
  if (!total.groups.empty()) page.table(group_table(cases));
}

Names known_failure_lines(const CaseReport& report) {
  Names lines;
  for (const FailureGroup& group : report.summary.groups) {
    if (!group.expected.empty()) add_once(lines, "Failed as expected: " + group.expected);
  }
  for (const KnownFailure& known : report.absent_failures()) {
    lines.push_back(fmt::format("Expected to fail, and did not{}: {}",
                                known.is_strict ? ", which is an error" : "", known.reason));
  }
  return lines;
}

void print_suggestion(Page& page, const CaseReport& report) {
  if (!report.suggestion) return;
  const Suggestion& suggestion = *report.suggestion;
  const std::string subject =
      report.matrix_index
          ? fmt::format(" for case {} ({})", *report.matrix_index, report.matrix_cell)
          : "";
  page.line();
  if (suggestion.tolerances.empty())
    return page.line(
        fmt::format("No tolerance can be suggested{}: {}.", subject, suggestion.remark),
        Page::Style::caution);

  Names entries;
  for (const auto& [dtype, allowance] : suggestion.tolerances)
    entries.push_back(fmt::format(R"("{}": {{"rtol": {}, "atol": {}}})", name_of(dtype),
                                  allowance.rtol, allowance.atol));
  page.line(fmt::format("Suggested{}, to flake on at most {} seeds (95% confidence, from {}):",
                        subject, one_in(suggestion.flake_rate), counted(suggestion.seeds, "seed")),
            Page::Style::heading);
  page.line(fmt::format(R"(  "tolerance": {{{}}})", fmt::join(entries, ", ")));
  if (suggestion.wanted_rate && suggestion.flake_rate > *suggestion.wanted_rate) {
    page.line(
        fmt::format("  To show a rate of {} takes at least {:.0f} seeds.", *suggestion.wanted_rate,
                    std::ceil(std::log(0.05) / std::log1p(-*suggestion.wanted_rate))),
        Page::Style::caution);
  }
  if (!suggestion.remark.empty())
    return page.line(fmt::format("  What it would miss is unknown: {}.", suggestion.remark));
  page.line(suggestion.missed.empty()
                ? R"(  It catches each planted fault that "derived" does.)"
                : R"(  It would miss these planted faults, which "derived" catches:)");
  for (const std::string& fault : suggestion.missed) page.line("    " + fault);
}

}  // namespace consistency
