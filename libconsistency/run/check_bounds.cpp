#include <algorithm>

#include "libconsistency/run/checks.hpp"

namespace consistency {
namespace {

/// `bounds` come from the solver's quick pass, but the thorough pass decided which elements are
/// wrong. So each error is clamped to the side of 1 that agrees with that decision.
std::shared_ptr<const ErrorMap> map_of(const Tensor& values, const TensorResult& judged,
                                       const TensorBounds& bounds) {
  const Comparison& comparison = judged.comparison;
  return std::make_shared<ErrorMap>(ErrorMap::of(values.shape(), [&](Index i) {
    const Bound bound = bounds.at(i);
    const double quick = bound.ratio(values.at(i));
    const double error = i == comparison.worst ? comparison.error
                         : judged.wrong_elements.contains(i)
                             ? std::clamp(quick, std::nextafter(1.0, 2), comparison.error)
                             : std::min(quick, 1.0);
    return ErrorMap::Cell{error, values.at(i), bound.estimate.value, i};
  }));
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
  const TensorBounds& bounds = solver.bounds(phase, id);
  const Tensor& values = *run.tensor(phase, id);
  const FloatFormat format = format_of(values.dtype());

  Failure failure = start_failure(run, phase, id, of_tensor.comparison);
  result.add(Margin{failure.tensor, failure.error, run.context, reference_context, result.seed});
  const double nearest =
      of_tensor.broken_tie ? detail.bound.estimate.value : detail.bound.nearest_outcome(failure.a);
  failure.b = format.round(nearest);
  failure.bound = detail.bound.radius(nearest);
  failure.b_excerpt =
      Excerpt::of(values.shape(), [&](Index i) { return format.round(bounds.truth(i)); });
  failure.explanation = explain_defect(wrong, worst, detail);
  if (extras.maps) failure.map = map_of(values, of_tensor, bounds);
  result.add(std::move(failure));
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
    if (run.is_main_pass(phase, id)) {
      is_decided |= sharpest.coverage.decides_something();
      if (!overall.is_wrong() && !sharpest.is_wrong())
        warn_of_coverage(run, id, sharpest.coverage, result);
    }
    if (overall.is_wrong()) report_defect(judged, phase, id, extras, result);
  }

  for (const auto& [id, of_node] : by_node) {
    const auto overall = judged.result.overall.find({Phase::train, id});
    const bool is_reported = overall != judged.result.overall.end() && overall->second.is_wrong();
    if (of_node.is_wrong() && !is_reported) report_defect(judged, Phase::train, id, extras, result);
  }
  if (judged.result.node_solver) judged.result.node_solver->forget();
  return is_decided;
}

}  // namespace consistency
