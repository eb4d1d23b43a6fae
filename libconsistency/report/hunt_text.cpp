#include "libconsistency/report/hunt_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/report/failure_text.hpp"
#include "libconsistency/report/summary_text.hpp"

namespace consistency {
namespace {

void print_finding(Page& page, const CaseReport& report, const Trigger& trigger) {
  page.line();
  page.line(sentence_case(trigger.rule) + ".", Page::Style::bad);
  page.line("Smallest case: " + trigger.shapes);
  if (const std::optional<Finding> gravest = gravest_finding({&report, 1}))
    print_failure(page, *gravest, /*in_full=*/true);
  page.line("Reproduce: " + trigger.command);
}

void print_hunt_header(Page& page, const CaseReport& report) {
  const std::string cell = report.matrix_cell.empty() ? "" : " [" + report.matrix_cell + "]";
  page.line(fmt::format("{}{} ({})", report.name, cell, report.file), Page::Style::heading);
  page.line(fmt::format("  a hunt, {} tolerance", report.tolerance));
  for (std::size_t i = 0; i < report.contexts.size(); ++i)
    page.line(context_line(i, report.contexts[i]));
}

/// `cases` are one case's findings and then its record, or a part of those.
void print_hunt(Page& page, std::span<const CaseReport> cases) {
  print_hunt_header(page, cases.back());
  for (const CaseReport& report : cases) {
    if (report.trigger) print_finding(page, report, *report.trigger);
  }
  const std::optional<HuntRecord>& hunt = cases.back().hunt;
  if (!hunt) return;
  for (const auto& [heading, lines] : coverage_of(*hunt)) {
    page.line();
    page.line(heading + ":");
    for (const std::string& line : lines) page.line("  " + line);
  }
  const Status status = status_of(cases);
  const std::string gaps = gradient_gaps(cases.last(1));
  page.line();
  page.line(
      fmt::format("{}: {} in {} from seed {}{}", status_word(status),
                  hunt->findings == 0 ? "nothing found" : counted(hunt->findings, "finding"),
                  counted(hunt->trials, "trial"), hunt->seed, gaps.empty() ? "" : ", " + gaps),
      style_of(status));
}

}  // namespace

std::vector<std::pair<std::string, Names>> coverage_of(const HuntRecord& hunt) {
  Names tried, unsupported;
  for (const HuntRecord::Tried& one : hunt.tried) {
    tried.push_back(fmt::format(
        "{}, {}{}: {}", one.kind, counted(one.trials, "trial"),
        one.undecided > 0 ? fmt::format(" ({} with no value to decide)", one.undecided) : "",
        fmt::join(one.varied, "; ")));
  }
  for (const HuntRecord::Unsupported& one : hunt.unsupported)
    unsupported.push_back(fmt::format("{}, first where {}: {}", counted(one.trials, "trial"),
                                      one.first_trial, one.reason));
  std::vector<std::pair<std::string, Names>> parts{{"Tried", tried},
                                                   {"Not supported", unsupported},
                                                   {"Not tried", hunt.untried},
                                                   {"Notes", hunt.notes}};
  std::erase_if(parts, [](const auto& part) { return part.second.empty(); });
  return parts;
}

void print_hunts(Page& page, std::span<const CaseReport> cases) {
  for (auto first = cases.begin(); first != cases.end();) {
    auto end = std::find_if(first, cases.end(), [](const CaseReport& c) { return c.hunt; });
    if (end != cases.end()) ++end;
    if (first != cases.begin()) page.line();
    print_hunt(page, {first, end});
    first = end;
  }
}

}  // namespace consistency
