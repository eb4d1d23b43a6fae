#include "libconsistency/report/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace consistency {

Status status_of(std::span<const CaseReport> cases) {
  bool failed = false;
  bool untested = cases.empty();
  for (const CaseReport& report : cases) {
    if (std::ranges::any_of(report.problems, &Problem::is_bad_input)) return Status::bad_input;
    failed |= !report.tally.failing.empty();
    untested |= !report.problems.empty() || report.tally.decided == 0;
  }
  return failed ? Status::fail : untested ? Status::could_not_test : Status::pass;
}

std::string_view verdict_of(Status status) {
  return status == Status::pass ? "pass" : status == Status::fail ? "fail" : "error";
}

SeedCount count_seeds(std::span<const CaseReport> cases) {
  std::set<Seed> failing;
  std::set<std::pair<Seed, Seed>> ranges;  // First and last.
  for (const CaseReport& report : cases) {
    failing.insert(report.tally.failing.begin(), report.tally.failing.end());
    if (report.tally.runs > 0)
      ranges.emplace(report.first_seed, report.first_seed + report.tally.runs - 1);
  }
  SeedCount count{0, {failing.begin(), failing.end()}};
  std::optional<Seed> counted_to;
  for (const auto& [first, last] : ranges) {
    if (counted_to && last <= *counted_to) continue;
    count.run += last - (counted_to ? std::max(first, *counted_to + 1) : first) + 1;
    counted_to = last;
  }
  return count;
}

std::string Finding::command() const {
  return fmt::format("{} --seed {}", in->command, failure->seed);
}

std::vector<Finding> findings_of(std::span<const CaseReport> cases) {
  std::vector<Finding> findings;
  for (const CaseReport& report : cases) {
    for (const Failure& failure : report.tally.failures) findings.push_back({&report, &failure});
  }
  std::ranges::stable_sort(findings, [](const Finding& x, const Finding& y) {
    return is_worse(*x.failure, *y.failure);
  });
  return findings;
}

}  // namespace consistency
