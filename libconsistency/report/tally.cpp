#include "libconsistency/report/tally.hpp"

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
  Margin* const earlier =
      insert_or_find(margins, margin, [](const Margin& m) { return std::tie(m.tensor); });
  if (earlier != nullptr && margin.share > earlier->share) *earlier = margin;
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

void Tally::merge(Tally later) {
  runs += later.runs;
  decided += later.decided;
  missing.merge(later.missing);
  failing.insert(failing.end(), later.failing.begin(), later.failing.end());
  std::ranges::move(later.failures, std::back_inserter(failures));
  for (const Margin& margin : later.margins) add(margin);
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
