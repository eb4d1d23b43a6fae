#include "libconsistency/power/survey.hpp"

#include <atomic>
#include <future>
#include <numeric>

namespace consistency::power {
namespace {

/// 1e-17, 2e-17, 5e-17, ... 1, and infinity.
const std::vector<double>& error_ladder() {
  static const std::vector<double> ladder = [] {
    std::vector<double> rungs;
    for (int exponent = -17; exponent < 0; ++exponent) {
      for (const double digit : {1, 2, 5}) rungs.push_back(digit / std::pow(10.0, -exponent));
    }
    rungs.insert(rungs.end(), {1, INFINITY});
    return rungs;
  }();
  return ladder;
}

/// The contexts to plant faults in: one for each precision, and the user's own where there is one.
/// The reference backend is used only if the spec has no other.
std::vector<int> subjects_of(const Spec& spec) {
  const auto is_reference = [](const Context& context) { return context.backend == "reference"; };
  const auto is_users = [](const Context& context) {
    return context.binding || !context.recording.empty();
  };
  const bool has_kernels = !std::ranges::all_of(spec.contexts, is_reference);
  std::vector<int> subjects;
  for (int c = 0; c < std::ssize(spec.contexts); ++c) {
    const Context& context = spec.contexts[c];
    if (has_kernels && is_reference(context)) continue;
    const auto rival = std::ranges::find(
        subjects, context.precision, [&](int earlier) { return spec.contexts[earlier].precision; });
    if (rival == subjects.end()) {
      subjects.push_back(c);
    } else if (is_users(context) && !is_users(spec.contexts[*rival])) {
      *rival = c;
    }
  }
  return subjects;
}

/// Adds what one context of one case notices to a survey.
class Surveyor {
 public:
  Surveyor(const Spec& spec, int context, Survey& survey)
      : precision_(spec.contexts[context].precision),
        targets_(targets_of(spec.contexts[context].definition_of(spec.program))),
        survey_(survey) {
    for (const Target& target : targets_) {
      if (std::ranges::count(survey.slots, slot_of(target)) == 0)
        survey.slots.push_back(slot_of(target));
    }
  }

  /// The faults still to try, which are those that no earlier case caught.
  std::vector<PlantedFault> open_plants(const SurveyPlan& plan) const {
    const double small_error = is_narrower(precision_.dtype, DType::f32) ? 1e-2 : 1e-4;
    std::vector<PlantedFault> planted_faults;
    for (const Target& target : targets_) {
      for (const FaultName& name : faults) {
        const FaultAtSite planting{slot_of(target), name.fault};
        if ((!plan.only || plan.only(planting)) &&
            survey_.detections[planting] != Detection::caught)
          planted_faults.push_back({name.fault, &target, small_error});
      }
    }
    return planted_faults;
  }

  void try_plants(const FaultTrial& trial, std::span<const PlantedFault> planted_faults) {
    const std::vector<Detection> detections = trial.test(planted_faults);
    for (std::size_t p = 0; p < planted_faults.size(); ++p) {
      Detection& best =
          survey_.detections[{slot_of(*planted_faults[p].target), planted_faults[p].fault}];
      best = std::max(best, detections[p]);
    }
  }

  /// Bisects for all targets at once, so that they share the runs of the reference. The first probe
  /// is just under the best error so far, which settles most cases of a matrix in one try.
  void seek_smallest_errors(const FaultTrial& trial) {
    const std::vector<double>& ladder = error_ladder();
    std::vector<Index> missed(targets_.size(), -1);
    for (bool is_first = true;; is_first = false) {
      std::vector<PlantedFault> probes;
      std::vector<Index> rungs;
      for (std::size_t t = 0; t < targets_.size(); ++t) {
        const double best =
            survey_.smallest_errors.try_emplace(slot_of(targets_[t]), INFINITY).first->second;
        const Index caught = std::ranges::find(ladder, best) - ladder.begin();
        if (caught - missed[t] == 1) continue;
        rungs.push_back(is_first ? caught - 1 : std::midpoint(missed[t], caught));
        probes.push_back({Fault::constant_factor, &targets_[t], ladder[rungs.back()]});
      }
      if (probes.empty()) return;
      const std::vector<Detection> detections = trial.test(probes);
      for (std::size_t p = 0; p < probes.size(); ++p) {
        if (detections[p] == Detection::caught) {
          survey_.smallest_errors[slot_of(*probes[p].target)] = probes[p].relative_error;
        } else {
          missed[probes[p].target - targets_.data()] = rungs[p];
        }
      }
    }
  }

 private:
  FaultSite slot_of(const Target& target) const { return {name_of(precision_), target.name}; }

  const Precision& precision_;
  std::vector<Target> targets_;
  Survey& survey_;
};

void survey_case(const Spec& spec, const Catalogue& catalogue, const SurveyPlan& plan, Seed seed,
                 Survey& survey) {
  for (const int context : subjects_of(spec)) {
    Surveyor surveyor(spec, context, survey);
    const std::vector<PlantedFault> planted_faults = surveyor.open_plants(plan);
    if (planted_faults.empty() && plan.only) continue;
    const FaultTrial trial(spec, catalogue, context, seed);
    surveyor.try_plants(trial, planted_faults);
    if (!plan.only) surveyor.seek_smallest_errors(trial);
  }
}

}  // namespace

std::vector<Survey> survey(std::span<const Spec> cases, const Catalogue& catalogue,
                           const SurveyPlan& plan) {
  std::vector<Survey> surveys(plan.seed_count);
  std::atomic<std::uint64_t> next = 0;
  const auto work = [&] {
    for (std::uint64_t s = next++; s < plan.seed_count; s = next++) {
      const Seed seed = plan.first_seed + s;
      for (const Spec& spec : cases)
        survey_case(spec.resized(seed), catalogue, plan, seed, surveys[s]);
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min<std::uint64_t>(plan.jobs, plan.seed_count))
    workers.push_back(std::async(std::launch::async, work));
  for (std::future<void>& worker : workers) worker.get();
  return surveys;
}

}  // namespace consistency::power
