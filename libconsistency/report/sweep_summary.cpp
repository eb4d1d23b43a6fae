#include "libconsistency/report/sweep_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace consistency {
namespace {

/// Appends `item`, or returns the earlier one with the same key.
template <class Item, class Key>
Item* insert_or_find(std::vector<Item>& items, const Item& item, Key key) {
  const auto found = std::ranges::find(items, key(item), key);
  if (found != items.end()) return &*found;
  items.push_back(item);
  return nullptr;
}

Warning* combine(std::vector<Warning>& warnings, const Warning& warning) {
  Warning* const earlier = insert_or_find(
      warnings, warning, [](const Warning& w) { return std::tie(w.kind, w.tensor); });
  if (earlier != nullptr)
    earlier->contexts.insert(warning.contexts.begin(), warning.contexts.end());
  if (earlier != nullptr && warning.affected > earlier->affected) {
    earlier->affected = warning.affected;
    earlier->elements = warning.elements;
  }
  return earlier;
}

template <class Key>
void keep_worst(std::vector<Margin>& margins, const Margin& margin, Key key) {
  Margin* const earlier = insert_or_find(margins, margin, key);
  if (earlier != nullptr && margin.share > earlier->share) *earlier = margin;
}

auto by_tensor(const Margin& margin) { return std::tie(margin.tensor); }
auto by_pair(const Margin& margin) { return std::pair(margin.a_context, margin.b_context); }

Group* combine(std::vector<Group>& groups, const Group& group) {
  Group* const earlier = insert_or_find(groups, group, std::mem_fn(&Group::key));
  if (earlier != nullptr && group.worst_error > earlier->worst_error) {
    earlier->worst_error = group.worst_error;
    earlier->worst_seed = group.worst_seed;
  }
  return earlier;
}

void prune(std::vector<Failure>& failures, const std::vector<Group>& groups) {
  std::vector<const Failure*> worst_of_seed;
  for (const Failure& failure : failures) {
    if (worst_of_seed.empty() || worst_of_seed.back()->seed != failure.seed)
      worst_of_seed.push_back(&failure);
    if (is_worse(failure, *worst_of_seed.back())) worst_of_seed.back() = &failure;
  }
  std::ranges::stable_sort(worst_of_seed,
                           [](const Failure* x, const Failure* y) { return is_worse(*x, *y); });
  std::set<Seed> surplus;
  for (std::size_t i = Tally::most_detailed_seeds; i < worst_of_seed.size(); ++i)
    surplus.insert(worst_of_seed[i]->seed);

  std::set<Seed> leading;
  for (const Group& group : groups) {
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

}  // namespace

void Tally::add(Failure failure) {
  // A kernel that breaks a guard in both passes has one fault.
  Failure* const earlier = insert_or_find(failures, failure, [](const Failure& f) {
    return std::tuple(f.guard.empty() ? f.phase : Phase::train, f.a_context, f.b_context, f.tensor,
                      f.guard);
  });
  if (earlier != nullptr && is_worse(failure, *earlier)) *earlier = std::move(failure);
}

void Tally::add(const Margin& margin) {
  keep_worst(margins, margin, by_tensor);
  keep_worst(pairs, margin, by_pair);
}

void Tally::add(const Warning& warning) { combine(warnings, warning); }

void Tally::add(const Variation& variation) {
  Variation* const earlier = insert_or_find(
      variations, variation, [](const Variation& v) { return std::tie(v.context, v.tensor); });
  if (earlier == nullptr) return;
  earlier->affected = std::max(earlier->affected, variation.affected);
  earlier->ulps = std::max(earlier->ulps, variation.ulps);
  earlier->within_bounds &= variation.within_bounds;
}

void Tally::close(const std::function<std::string(const Failure&)>& reason_for) {
  const auto nearest = std::ranges::max_element(margins, {}, &Margin::share);
  if (failures.empty()) {
    if (decided == 0) return;
    shares.add(nearest->share);
    nearest_pass = *nearest;
    return;
  }

  decided = 1;
  shares.add(std::ranges::max_element(failures, {}, &Failure::error)->error);
  for (const Failure& f : failures)
    combine(groups, {f.tensor, f.guard, f.explanation.cause, reason_for(f), 1, f.seed, f.error});
  if (std::ranges::count(groups, Cause::defect, &Group::cause) > 0) tolerance_stats = {};
  std::erase_if(failures, [&](const Failure& failure) { return !reason_for(failure).empty(); });
  (failures.empty() ? expected : failed) = 1;
  if (!failures.empty()) failing = {failures.front().seed};
}

void Tally::merge(Tally later) {
  runs += later.runs;
  decided += later.decided;
  failed += later.failed;
  expected += later.expected;
  missing.merge(later.missing);
  for (const Seed seed : later.failing) {
    if (failing.size() < most_listed_seeds) failing.push_back(seed);
  }
  for (const Group& group : later.groups) {
    if (Group* const earlier = combine(groups, group)) earlier->seeds += group.seeds;
  }
  std::ranges::move(later.failures, std::back_inserter(failures));
  if (!later.failures.empty()) prune(failures, groups);

  for (const Margin& margin : later.margins) keep_worst(margins, margin, by_tensor);
  for (const Margin& margin : later.pairs) keep_worst(pairs, margin, by_pair);
  shares.merge(later.shares);
  if (later.nearest_pass && (!nearest_pass || later.nearest_pass->share > nearest_pass->share))
    nearest_pass = std::move(later.nearest_pass);
  tolerance_stats.merge(later.tolerance_stats);

  for (const Variation& variation : later.variations) add(variation);
  for (const Warning& warning : later.warnings) {
    if (Warning* const earlier = combine(warnings, warning)) earlier->runs += warning.runs;
  }
}

std::string_view name_of(Warning::Kind kind) {
  constexpr std::array names{"all_zero",         "nearly_all_zero",    "not_finite",
                             "zeros_would_pass", "tolerance_too_fine", "undecidable"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string text_of(const Warning& warning) {
  const std::string extent = fmt::format("{}{} of {}", warning.runs > 1 ? "up to " : "",
                                         warning.affected, counted(warning.elements, "element"));
  switch (warning.kind) {
    case Warning::Kind::all_zero: return "the result is all zero, so it tests almost nothing";
    case Warning::Kind::nearly_all_zero:
      return fmt::format("the result is nearly all zero ({})", extent);
    case Warning::Kind::not_finite:
      return fmt::format("the result is mostly NaN or infinite ({})", extent);
    case Warning::Kind::zeros_would_pass: return "an all-zero answer would have passed";
    case Warning::Kind::too_fine:
      return fmt::format(
          "the tolerance is finer than the dtype can store, so one ULP would fail ({})", extent);
    default:
      return fmt::format("part of the result is undecidable, so any value would pass there ({})",
                         extent);
  }
}

}  // namespace consistency
