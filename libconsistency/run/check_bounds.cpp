#include <algorithm>

#include "libconsistency/explain/wrong_tensor.hpp"
#include "libconsistency/run/checks.hpp"

namespace consistency {
namespace {

/// `bounds` come from the solver's cheaper passes, but the thorough pass decided which elements are
/// wrong. So each error is clamped to the side of 1 that agrees with that decision, if there is
/// one.
std::shared_ptr<const ErrorMap> map_of(const Tensor& values, const TensorResult& judged,
                                       const TensorBounds& bounds) {
  const Comparison& comparison = judged.comparison;
  const auto map = std::make_shared<ErrorMap>(values.shape(), ErrorMap::usual_cells);
  for (const Index i : judged.judged) {
    const Bound bound = bounds.at(i);
    const bool is_wrong = judged.wrong_elements.contains(i);
    const bool may_be_wrong = is_wrong || (judged.suspects && judged.suspects->contains(i));
    const double error = i == comparison.worst ? comparison.error
                                               : std::clamp(bound.ratio(values.at(i)),
                                                            is_wrong ? std::nextafter(1.0, 2) : 0,
                                                            may_be_wrong ? comparison.error : 1);
    map->add({error, values.at(i), bound.estimate.value, i});
  }
  return map;
}

void report_defect(const JudgedRun& wrong, Phase phase, TensorId id, ReportExtras extras,
                   SeedResult& result) {
  const auto& [run, judged] = wrong;
  const bool by_node =
      phase == Phase::train && judged.by_node.contains(id) && judged.by_node.at(id).is_wrong();
  const TensorResult& of_tensor = by_node ? judged.by_node.at(id) : judged.overall.at({phase, id});
  Solver& solver = by_node ? *judged.node_solver : *judged.overall_solver;
  const ElementRef worst{phase, id, of_tensor.comparison.worst};
  const ElementDetail detail = solver.detail(worst);
  const TensorBounds& bounds = solver.bounds(phase, id, Examined(solver.effort(id), of_tensor).all);
  const Tensor& values = *run.tensor(phase, id);
  const FloatFormat format = format_of(values.dtype());

  Failure failure = start_failure(run, phase, id, of_tensor.comparison);
  failure.elements = of_tensor.judged.count();
  failure.is_estimate = of_tensor.suspects.has_value();
  result.add(Margin{failure.tensor, failure.error, run.context, reference_context, result.seed});
  const bool is_elements_own = !of_tensor.broken_tie && !of_tensor.is_wrong_as_a_whole();
  const double nearest =
      is_elements_own ? detail.bound.nearest_outcome(failure.a) : detail.bound.estimate.value;
  failure.b = format.round(nearest);
  failure.bound = of_tensor.is_wrong_as_a_whole() ? std::abs(failure.a - nearest) / failure.error
                                                  : detail.bound.radius(nearest);
  failure.b_excerpt =
      Excerpt::of(values.shape(), [&](Index i) { return format.round(bounds.truth(i)); });
  failure.explanation = explain_defect(wrong, worst, detail);
  if (extras.maps)
    failure.map = map_of(values, of_tensor, solver.rough_bounds(phase, id, of_tensor.judged));
  result.add(std::move(failure));
}

/// Says what the check of one tensor was worth. Returns whether it could have failed.
bool weigh(const ContextRun& run, TensorId id, const TensorResult& judged, bool is_wrong,
           SeedResult& result) {
  if (judged.coverage.elements == 0) return false;
  const Program& program = *run.inputs.program;
  const bool is_decided = is_wrong || judged.is_decided();
  const double of_whole = judged.whole ? std::min(judged.whole->share(), 1.0) : 0;
  result.add(Sensitivity{run.context, program.tensors[id].name, is_decided,
                         judged.smallest_error_seen(),
                         std::max(judged.sharpness.share_used, of_whole), result.seed,
                         judged.judged.count(), judged.judged.tensor_size()});
  if (is_wrong) return true;
  Coverage coverage = judged.coverage;
  coverage.rejects_zeros |= judged.smallest_error_seen() < 1;
  warn_of_coverage(run, id, coverage, result);
  // An estimated tolerance cannot tell a tensor that cancels from one with wide bounds.
  return program.custom ? coverage.decides_something() : is_decided;
}

}  // namespace

bool check_against_bounds(const JudgedRun& judged, ReportExtras extras, SeedResult& result) {
  const ContextRun& run = judged.run;
  const auto& by_node = judged.result.by_node;
  bool is_decided = false;
  for (const auto& [key, overall] : judged.result.overall) {
    const auto [phase, id] = key;
    // Prefer the result for the node alone. Judged on the inputs that it really got, fewer of its
    // elements are undecidable.
    const auto local = by_node.find(id);
    const TensorResult& sharpest =
        phase == Phase::train && local != by_node.end() ? local->second : overall;
    result.add(Margin{run.inputs.program->tensors[id].name,
                      std::max(overall.comparison.error, sharpest.comparison.error), run.context,
                      reference_context, result.seed});
    if (run.is_main_pass(phase, id))
      is_decided |= weigh(run, id, sharpest, overall.is_wrong() || sharpest.is_wrong(), result);
    if (overall.is_wrong()) report_defect(judged, phase, id, extras, result);
  }

  for (const auto& [id, of_node] : by_node) {
    const auto overall = judged.result.overall.find({Phase::train, id});
    const bool is_reported = overall != judged.result.overall.end() && overall->second.is_wrong();
    if (of_node.is_wrong() && !is_reported) report_defect(judged, Phase::train, id, extras, result);
  }
  if (std::ranges::count(result.failures, run.context, &Failure::a_context) == 0) {
    if (const Freedoms needed = freedoms_needed(run, judged.result); !needed.is_empty())
      result.needed[run.context] |= needed;
  }
  if (judged.result.node_solver) judged.result.node_solver->forget();
  return is_decided;
}

}  // namespace consistency
