#include "libconsistency/power/power.hpp"

#include <fmt/format.h>

#include "libconsistency/graph/backward.hpp"

namespace consistency::power {
namespace {

/// A change to the spec that might catch a missed fault.
struct Remedy {
  std::string text;
  Overrides changes;
  /// The faults that have no effect under the original spec, but might after this change.
  std::vector<Fault> wakes = {};
};

/// The remedies that would change this spec, simplest first.
std::vector<Remedy> remedies_for(const Spec& spec) {
  const Program& program = spec.program;
  const bool has_gradients = !differentiable_inputs(program).empty();
  const auto is_drawn = [&](const Draw& draw) {
    return std::ranges::count(program.head_grads, draw.tensor) > 0 && is_random(draw.distribution);
  };
  std::vector<Remedy> remedies;
  if (program.input_grads.size() < differentiable_inputs(program).size()) {
    remedies.push_back(
        {R"("grad_req": "write")", {.keys = {{"grad_req", R"("write")"}}}, {Fault::zero_gradient}});
  }
  if (has_gradients && program.initial_grads.size() < program.input_grads.size()) {
    remedies.push_back(
        {R"("grad_req": "add")", {.keys = {{"grad_req", R"("add")"}}}, {Fault::add_ignored}});
  }
  if (has_gradients && std::ranges::none_of(spec.draws, is_drawn)) {
    remedies.push_back({R"("head_grad": "random")",
                        {.keys = {{"head_grad", R"("random")"}}},
                        {Fault::zero_gradient, Fault::constant_factor}});
  }
  std::vector only_at_edges{Fault::lost_update};
  for (const FaultName& name : std::span(faults).subspan(general_faults.size()))
    only_at_edges.push_back(name.fault);
  if (!spec.edges) remedies.push_back({"--edges", {.edges = true}, only_at_edges});
  if (spec.tolerance.is_derived()) return remedies;

  const std::size_t plain = remedies.size();
  for (std::size_t r = 0; r < plain; ++r) {
    Remedy both = remedies[r];
    both.text += R"( with "tolerance": "derived")";
    both.changes.tolerance = "derived";
    remedies.push_back(std::move(both));
  }
  remedies.insert(remedies.begin(), {R"("tolerance": "derived")", {.tolerance = "derived"}});
  return remedies;
}

std::uint64_t count_seeds(const std::vector<Survey>& surveys, const FaultAtSite& planting,
                          Detection at_least) {
  return std::ranges::count_if(surveys, [&](const Survey& one) {
    const auto found = one.detections.find(planting);
    return found != one.detections.end() && found->second >= at_least;
  });
}

std::string tolerance_text(const Tolerance& tolerance) {
  const auto is_like_first = [&](const auto& entry) {
    const Allowance& first = tolerance.fixed.begin()->second;
    return entry.second.rtol == first.rtol && entry.second.atol == first.atol;
  };
  if (tolerance.is_derived() || !std::ranges::all_of(tolerance.fixed, is_like_first))
    return tolerance.name;
  const Allowance& only = tolerance.fixed.begin()->second;
  return fmt::format("rtol={}, atol={}", only.rtol, only.atol);
}

/// Carries out `measure`: surveys the spec as it is, and then under each remedy.
class Measurement {
 public:
  Measurement(const CaseLoader& load, const Catalogue& catalogue, SurveyPlan plan)
      : load_(load), catalogue_(catalogue), plan_(std::move(plan)), cases_(load({})) {}

  PowerReport run() {
    const Spec& first = cases_.front();
    PowerReport power{.name = first.name,
                      .cases = cases_.size(),
                      .tolerance = tolerance_text(first.tolerance),
                      .first_seed = plan_.first_seed,
                      .seed_count = plan_.seed_count};
    const std::vector<Survey> surveys = survey(cases_, catalogue_, plan_);
    for (const FaultSite& slot : surveys.front().slots) {
      double smallest = 0;
      for (const Survey& one : surveys) smallest = std::max(smallest, one.smallest_errors.at(slot));
      power.smallest_errors.emplace_back(slot, smallest);
      for (const FaultName& name : faults) {
        const FaultAtSite planting{slot, name.fault};
        if (count_seeds(surveys, planting, Detection::missed) > 0)
          trials_[planting] = {slot, name.fault, true,
                               count_seeds(surveys, planting, Detection::caught)};
      }
    }
    slots_ = surveys.front().slots;
    for (const Remedy& remedy : remedies_for(first)) try_remedy(remedy);
    note_whole_vectors();

    for (const FaultName& name : faults) {
      for (const FaultSite& slot : slots_) {
        const auto trial = trials_.find({slot, name.fault});
        if (trial != trials_.end()) power.trials.push_back(trial->second);
      }
    }
    return power;
  }

 private:
  bool is_open(const FaultAtSite& planting, const Remedy& remedy) const {
    const auto trial = trials_.find(planting);
    if (trial == trials_.end()) return std::ranges::count(remedy.wakes, planting.second) > 0;
    return trial->second.seeds_caught < plan_.seed_count && trial->second.remedy.empty();
  }

  void try_remedy(const Remedy& remedy) {
    SurveyPlan plan = plan_;
    plan.only = [&](const FaultAtSite& planting) { return is_open(planting, remedy); };
    // Each seed of --edges draws another kind of input, and one of them is enough.
    if (remedy.changes.edges) plan.seed_count = usual_seed_count;
    std::vector<Survey> surveys;
    try {
      surveys = survey(load_(remedy.changes), catalogue_, plan);
    } catch (const BadInput&) {
      return;  // The spec cannot take this change, as where it holds a recording.
    }

    for (const FaultSite& slot : surveys.front().slots) {
      if (std::ranges::count(slots_, slot) == 0) slots_.push_back(slot);
      for (const FaultName& name : faults) {
        const FaultAtSite planting{slot, name.fault};
        if (count_seeds(surveys, planting, Detection::missed) == 0) continue;
        FaultResult& trial =
            trials_.try_emplace(planting, FaultResult{slot, name.fault, false, 0}).first->second;
        const std::uint64_t caught = count_seeds(surveys, planting, Detection::caught);
        if (remedy.changes.edges ? caught > 0 && trial.seeds_caught == 0
                                 : caught == plan.seed_count)
          trial.remedy = remedy.changes.edges
                             ? fmt::format("{}, over {} seeds", remedy.text, plan.seed_count)
                             : remedy.text;
      }
    }
  }

  /// Marks `tail_unwritten` as not exercised for tensors whose size is a multiple of the vector
  /// width. Only another shape can help there.
  void note_whole_vectors() {
    std::map<std::string, bool> has_tail;
    for (const Spec& spec : cases_) {
      const Program& program = spec.contexts.front().definition_of(spec.program);
      for (const Target& target : targets_of(program)) {
        const Index size = element_count(program.tensors[target.tensors.front()].shape);
        has_tail[target.name] |= size % vector_width != 0 || size == 0 || spec.draws_sizes();
      }
    }
    for (const FaultSite& slot : slots_) {
      if (!has_tail.contains(slot.target) || has_tail.at(slot.target)) continue;
      trials_[{slot, Fault::tail_unwritten}] = {
          slot, Fault::tail_unwritten, false, 0,
          fmt::format("a shape whose size is no multiple of {}", vector_width)};
    }
  }

  const CaseLoader& load_;
  const Catalogue& catalogue_;
  SurveyPlan plan_;
  std::vector<Spec> cases_;
  std::vector<FaultSite> slots_;
  std::map<FaultAtSite, FaultResult> trials_;
};

}  // namespace

PowerReport measure(const CaseLoader& load, const Catalogue& catalogue, const SurveyPlan& plan) {
  return Measurement(load, catalogue, plan).run();
}

}  // namespace consistency::power
