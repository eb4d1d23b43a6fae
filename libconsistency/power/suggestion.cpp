#include "libconsistency/power/power.hpp"

#include <fmt/format.h>

namespace consistency::power {
namespace {

/// A copy of the spec with another tolerance, and only the contexts that ran.
Spec restated(Spec spec, const Tolerance& tolerance, std::span<const ContextReport> contexts) {
  spec.tolerance = tolerance;
  for (std::size_t c = contexts.size(); c-- > 0;) {
    if (!contexts[c].ran) spec.contexts.erase(spec.contexts.begin() + static_cast<Index>(c));
  }
  return spec;
}

/// The faults that most of the seeds catch.
std::set<FaultAtSite> usually_caught(const Spec& spec, const Catalogue& catalogue,
                                     const SurveyPlan& plan) {
  std::map<FaultAtSite, std::uint64_t> catches;
  for (const Survey& one : survey({&spec, 1}, catalogue, plan)) {
    for (const auto& [planting, detection] : one.detections)
      catches[planting] += detection == Detection::caught ? 1 : 0;
  }
  std::set<FaultAtSite> caught;
  for (const auto& [planting, seeds] : catches) {
    if (2 * seeds > plan.seed_count) caught.insert(planting);
  }
  return caught;
}

}  // namespace

void add_misses(Suggestion& suggestion, const Spec& spec, std::span<const ContextReport> contexts,
                const Catalogue& catalogue, const SurveyPlan& plan) {
  if (suggestion.tolerances.empty()) return;
  if (!spec.program.has_reference()) {
    suggestion.remark = "faults are planted in a definition, and this operator has none";
    return;
  }
  SurveyPlan faults_alone = plan;
  faults_alone.only = [](const FaultAtSite& /*planting*/) { return true; };
  const std::set<FaultAtSite> by_derived =
      usually_caught(restated(spec, {}, contexts), catalogue, faults_alone);
  if (by_derived.empty()) suggestion.remark = "on most seeds no planted fault changes the results";
  const std::set<FaultAtSite> by_fixed = usually_caught(
      restated(spec, {"fixed", suggestion.tolerances}, contexts), catalogue, faults_alone);

  std::map<std::pair<Fault, std::string>, Names> tensors;  // By fault and precision.
  for (const FaultAtSite& planting : by_derived) {
    if (!by_fixed.contains(planting))
      tensors[{planting.second, planting.first.precision}].push_back(planting.first.target);
  }
  for (const auto& [key, names] : tensors) {
    suggestion.missed.push_back(
        fmt::format("{}, in {}: {}", std::ranges::find(faults, key.first, &FaultName::fault)->text,
                    key.second, listed_briefly(names)));
  }
}

}  // namespace consistency::power
