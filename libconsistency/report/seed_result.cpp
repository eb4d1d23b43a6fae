#include "libconsistency/report/seed_result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace consistency {
namespace {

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

}  // namespace

void SeedResult::add(Failure failure) {
  failure.seed = seed;
  // A kernel that breaks a guard in both passes has one fault.
  Failure* const earlier = insert_or_find(failures, failure, [](const Failure& f) {
    return std::tuple(f.guard.empty() ? f.phase : Phase::train, f.a_context, f.b_context, f.tensor,
                      f.guard);
  });
  if (earlier != nullptr && is_worse(failure, *earlier)) *earlier = std::move(failure);
}

void Measurements::add(const Margin& margin) {
  keep_worst(margins, margin, by_tensor);
  keep_worst(pairs, margin, by_pair);
}

void Measurements::add(const Sensitivity& sensitivity) {
  Sensitivity* const earlier = insert_or_find(sensitivities, sensitivity, [](const Sensitivity& s) {
    return std::tie(s.context, s.tensor);
  });
  if (earlier == nullptr) return;
  earlier->is_decided |= sensitivity.is_decided;
  earlier->smallest_error = std::min(earlier->smallest_error, sensitivity.smallest_error);
  earlier->judged = std::max(earlier->judged, sensitivity.judged);
  earlier->elements = std::max(earlier->elements, sensitivity.elements);
  if (sensitivity.share_used <= earlier->share_used) return;
  earlier->share_used = sensitivity.share_used;
  earlier->seed = sensitivity.seed;
}

void Measurements::add(const Warning& warning) { combine(warnings, warning); }

void Measurements::add(const Variation& variation) {
  Variation* const earlier = insert_or_find(
      variations, variation, [](const Variation& v) { return std::tie(v.context, v.tensor); });
  if (earlier == nullptr) return;
  earlier->affected = std::max(earlier->affected, variation.affected);
  earlier->ulps = std::max(earlier->ulps, variation.ulps);
  earlier->within_bounds &= variation.within_bounds;
}

void Measurements::merge(Measurements later) {
  for (const Margin& margin : later.margins) keep_worst(margins, margin, by_tensor);
  for (const Margin& margin : later.pairs) keep_worst(pairs, margin, by_pair);
  for (const Sensitivity& sensitivity : later.sensitivities) add(sensitivity);
  for (const auto& [context, freedoms] : later.needed) needed[context] |= freedoms;
  for (auto& [context, notes] : later.observed) observed[context].merge(notes);
  for (const auto& [node, loss] : later.losses) add_loss(node, loss);
  for (const Warning& warning : later.warnings) {
    if (Warning* const earlier = combine(warnings, warning)) earlier->runs += warning.runs;
  }
  for (const Variation& variation : later.variations) add(variation);
  missing.merge(later.missing);
  owed.merge(later.owed);
  tolerance_stats.merge(later.tolerance_stats);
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
