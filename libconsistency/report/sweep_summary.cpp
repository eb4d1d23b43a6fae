#include "libconsistency/report/sweep_summary.hpp"

#include <algorithm>
#include <functional>

namespace consistency {
namespace {

FailureGroup* combine(std::vector<FailureGroup>& groups, const FailureGroup& group) {
  FailureGroup* const earlier = insert_or_find(groups, group, std::mem_fn(&FailureGroup::key));
  if (earlier != nullptr && group.worst_error > earlier->worst_error) {
    earlier->worst_error = group.worst_error;
    earlier->worst_seed = group.worst_seed;
  }
  return earlier;
}

/// Drops the failures of all but the worst seeds, and the maps and evidence of all but each group's
/// worst.
void prune(std::vector<Failure>& failures, const std::vector<FailureGroup>& groups) {
  std::vector<const Failure*> worst_of_seed;
  for (const Failure& failure : failures) {
    if (worst_of_seed.empty() || worst_of_seed.back()->seed != failure.seed)
      worst_of_seed.push_back(&failure);
    if (is_worse(failure, *worst_of_seed.back())) worst_of_seed.back() = &failure;
  }
  std::ranges::stable_sort(worst_of_seed,
                           [](const Failure* x, const Failure* y) { return is_worse(*x, *y); });
  std::set<Seed> surplus;
  for (std::size_t i = SweepSummary::most_detailed_seeds; i < worst_of_seed.size(); ++i)
    surplus.insert(worst_of_seed[i]->seed);

  std::set<Seed> leading;
  for (const FailureGroup& group : groups) {
    if (group.expected.empty()) leading.insert(group.worst_seed);
  }
  std::erase_if(failures, [&](const Failure& f) {
    return surplus.contains(f.seed) && !leading.contains(f.seed);
  });
  for (Failure& failure : failures) {
    if (leading.contains(failure.seed)) continue;
    failure.map.reset();
    failure.evidence.reset();
  }
}

SweepSummary summary_of(SeedResult result) {
  SweepSummary one;
  one.runs = 1;
  one.decided = result.is_decided || !result.failures.empty() ? 1 : 0;
  one.failures = std::move(result.failures);
  const Seed seed = result.seed;
  static_cast<Measurements&>(one) = static_cast<Measurements&&>(result);
  if (one.failures.empty()) {
    if (one.decided == 0) return one;
    const Margin& nearest = *std::ranges::max_element(one.margins, {}, &Margin::share);
    one.shares.add(nearest.share);
    one.nearest_pass = nearest;
    return one;
  }

  one.shares.add(std::ranges::max_element(one.failures, {}, &Failure::error)->error);
  for (const Failure& f : one.failures)
    combine(one.groups, {f.tensor, f.guard, f.explanation.cause, f.expected, 1, seed, f.error});
  // No tolerance should be fitted to a bug.
  if (std::ranges::count(one.groups, Cause::defect, &FailureGroup::cause) > 0)
    one.tolerance_stats = {};
  std::erase_if(one.failures, [](const Failure& failure) { return !failure.expected.empty(); });
  (one.failures.empty() ? one.expected : one.failed) = 1;
  if (!one.failures.empty()) one.failing = {seed};
  return one;
}

}  // namespace

void SweepSummary::add(SeedResult result) { merge(summary_of(std::move(result))); }

void SweepSummary::merge(SweepSummary later) {
  runs += later.runs;
  decided += later.decided;
  failed += later.failed;
  expected += later.expected;
  for (const Seed seed : later.failing) {
    if (failing.size() < most_listed_seeds) failing.push_back(seed);
  }
  for (const FailureGroup& group : later.groups) {
    if (FailureGroup* const earlier = combine(groups, group)) earlier->seeds += group.seeds;
  }
  std::ranges::move(later.failures, std::back_inserter(failures));
  if (!later.failures.empty()) prune(failures, groups);

  shares.merge(later.shares);
  if (later.nearest_pass && (!nearest_pass || later.nearest_pass->share > nearest_pass->share))
    nearest_pass = std::move(later.nearest_pass);
  Measurements::merge(std::move(later));
}

}  // namespace consistency
