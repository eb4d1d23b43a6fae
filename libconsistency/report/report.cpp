#include "libconsistency/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

namespace consistency {

std::string_view name_of(Problem::Kind kind) {
  constexpr std::array names{"bad_input", "cannot_test", "undecided", "interrupted"};
  return names.at(static_cast<std::size_t>(kind));
}

bool CaseReport::has(Problem::Kind kind) const {
  return std::ranges::count(problems, kind, &Problem::kind) > 0;
}

Freedoms CaseReport::needed_by(int context) const {
  const auto found = summary.needed.find(context);
  return found == summary.needed.end() ? Freedoms() : found->second;
}

std::vector<KnownFailure> CaseReport::absent_failures() const {
  if (shard || summary.decided == 0 || !problems.empty()) return {};
  std::vector<KnownFailure> absent = known_failures;
  std::erase_if(absent, [&](const KnownFailure& known) {
    return std::ranges::count(summary.groups, known.reason, &FailureGroup::expected) > 0;
  });
  return absent;
}

void CaseReport::require_a_decision() {
  if (summary.runs == 0 || !problems.empty()) return;
  const bool is_derived = tolerance == "derived";
  std::map<int, Names> undecided;
  for (const Sensitivity& tensor : summary.sensitivities) {
    if (!tensor.is_decided && (is_derived || strict) && summary.failed == 0)
      undecided[tensor.context].push_back(tensor.tensor);
  }
  for (const auto& [context, tensors] : undecided) {
    problems.push_back(
        {Problem::Kind::undecided,
         fmt::format("{} of {} {} undecided: on every seed, zeros would have passed too. {}",
                     listed_briefly(tensors), context_text(context),
                     tensors.size() == 1 ? "is" : "are",
                     is_derived ? "Try more seeds or tamer inputs, record a graph's intermediates, "
                                  "or forbid the freedoms that the kernel does not take."
                                : "Use a tighter tolerance, or larger inputs.")});
  }
  if (summary.decided > 0 || !problems.empty()) return;
  problems.push_back({Problem::Kind::undecided,
                      "nothing could be decided for some context: each of its tensors is empty, "
                      "missing or undecidable."});
}

Status status_of(std::span<const CaseReport> cases) {
  bool failed = false;
  bool untested = std::ranges::all_of(cases, &CaseReport::is_idle);
  for (const CaseReport& report : cases) {
    if (report.has(Problem::Kind::bad_input)) return Status::bad_input;
    failed |= report.summary.failed > 0 ||
              std::ranges::any_of(report.absent_failures(), &KnownFailure::is_strict);
    untested |= !report.problems.empty() || (report.summary.decided == 0 && !report.is_idle());
  }
  return failed ? Status::fail : untested ? Status::could_not_test : Status::pass;
}

std::string range_text(Seed first, std::uint64_t count) {
  return count == 1 ? fmt::format("seed {}", first)
                    : fmt::format("seeds {}..{}", first, first + count);
}

std::string gradient_gaps(std::span<const CaseReport> cases) {
  const auto is_gradient = [](const std::string& name) { return name.ends_with(".grad"); };
  Names contexts;
  bool gave_none = true;
  for (const CaseReport& report : cases) {
    for (int context = 0; context < std::ssize(report.contexts); ++context) {
      const Names& missing = report.contexts[context].missing;
      if (std::ranges::none_of(missing, is_gradient)) continue;
      add_once(contexts, context_text(context));
      gave_none &= std::ranges::none_of(report.summary.margins, [&](const Margin& margin) {
        return is_gradient(margin.tensor) && !contains(missing, margin.tensor);
      });
    }
  }
  if (contexts.empty()) return "";
  return (gave_none ? "forward only on " : "some gradients not compared on ") + listed(contexts);
}

std::string status_word(Status status) {
  return status == Status::pass ? "PASS" : status == Status::fail ? "FAIL" : "NOT TESTED";
}

std::vector<std::span<const CaseReport>> by_file(std::span<const CaseReport> cases) {
  std::vector<std::span<const CaseReport>> files;
  for (auto first = cases.begin(); first != cases.end(); first = files.back().end()) {
    files.emplace_back(first, std::find_if(first, cases.end(), [&](const CaseReport& c) {
                         return c.file != first->file;
                       }));
  }
  return files;
}

std::string title_of(const CaseReport& report) {
  const std::string& name = report.name.empty() ? report.file : report.name;
  std::string title =
      report.matrix_cell.empty() ? name : fmt::format("{} [{}]", name, report.matrix_cell);
  if (report.trigger) return title + " " + report.trigger->rule;
  return report.hunt && report.hunt->findings > 0 ? title + ", apart from the findings" : title;
}

std::string_view verdict_of(Status status) {
  return status == Status::pass ? "pass" : status == Status::fail ? "fail" : "error";
}

SeedCount count_seeds(std::span<const CaseReport> cases) {
  std::set<Seed> failing;
  std::set<std::pair<Seed, Seed>> ranges;  // First and last.
  for (const CaseReport& report : cases) {
    failing.insert(report.summary.failing.begin(), report.summary.failing.end());
    if (report.summary.runs > 0)
      ranges.emplace(report.first_seed, report.first_seed + report.summary.runs - 1);
  }
  SeedCount count{0, failing.size(), {failing.begin(), failing.end()}};
  count.failing.resize(std::min(count.failing.size(), SweepSummary::most_listed_seeds));
  for (const CaseReport& report : cases)
    count.failed = std::max(count.failed, report.summary.failed);
  std::optional<Seed> counted_to;
  for (const auto& [first, last] : ranges) {
    if (counted_to && last <= *counted_to) continue;
    count.run += last - (counted_to ? std::max(first, *counted_to + 1) : first) + 1;
    counted_to = last;
  }
  return count;
}

std::string Finding::command() const {
  if (in->trigger) return in->trigger->command;
  return fmt::format("{} --seed {}", in->command, failure->seed);
}

std::vector<Finding> findings_of(std::span<const CaseReport> cases) {
  std::vector<Finding> findings;
  for (const CaseReport& report : cases) {
    for (const Failure& failure : report.summary.failures) findings.push_back({&report, &failure});
  }
  std::ranges::stable_sort(findings, [](const Finding& x, const Finding& y) {
    return is_worse(*x.failure, *y.failure);
  });
  return findings;
}

std::optional<Finding> gravest_finding(std::span<const CaseReport> cases) {
  const std::vector<Finding> findings = findings_of(cases);
  if (findings.empty()) return {};
  const auto defect = std::ranges::find(
      findings, Cause::defect, [](const Finding& f) { return f.failure->explanation.cause; });
  return defect != findings.end() ? *defect : findings.front();
}

}  // namespace consistency
