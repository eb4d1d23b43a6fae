#include "libconsistency/run/assessment.hpp"

#include <algorithm>
#include <array>

#include "libconsistency/explain/explain.hpp"

namespace consistency {
namespace {

Failure guard_failure(const Breach& breach) {
  constexpr std::array names{"input_modified", "unwritten", "out_of_bounds", "null_written",
                             "add_overwrote"};
  const bool is_inside = breach.kind != Breach::Kind::out_of_bounds;
  return {.tensor = breach.tensor,
          .guard = names.at(static_cast<std::size_t>(breach.kind)),
          .error = INFINITY,
          .location = is_inside ? unravel(breach.first, breach.shape) : Shape{breach.first},
          .a = breach.after,
          .b = breach.before,
          .failed = breach.count,
          .elements = element_count(breach.shape)};
}

/// The bounds at hand are the quick ones, so the verdict says on which side of 1 each error lies.
std::shared_ptr<const ErrorMap> map_of(const Tensor& values, const TensorResult& verdict,
                                       const ElementDetail& examination) {
  const Comparison& comparison = verdict.comparison;
  return std::make_shared<ErrorMap>(ErrorMap::of(values.shape(), [&](Index i) {
    const Bound bound = examination.bound_at(i);
    const double quick = bound.ratio(values.at(i));
    const double error = i == comparison.worst ? comparison.error
                         : verdict.suspects(i)
                             ? std::clamp(quick, std::nextafter(1.0, 2), comparison.error)
                             : std::min(quick, 1.0);
    return ErrorMap::Cell{error, values.at(i), bound.estimate.value, i};
  }));
}

void count_differences(const Tensor& now, const Tensor& before, Variation& variation) {
  for (Index i = 0; i < now.size(); ++i) {
    if (error_ratio(now.at(i), before.at(i), 0) == 0) continue;
    ++variation.affected;
    variation.ulps = std::max(variation.ulps, ulp_distance(now.at(i), before.at(i), now.dtype()));
  }
}

}  // namespace

const ContextResult& Assessment::judgement(std::size_t outcome) {
  if (judgements_.empty()) judgements_ = judge(outcomes_);
  return judgements_[outcome];
}

void Assessment::check_guards() {
  const std::vector<TensorId> compared = spec_.program.compared(Phase::train);
  for (const ContextRun& outcome : outcomes_) {
    for (const TensorId id : compared) {
      if (!outcome.tensor(Phase::train, id)) tally_.missing.emplace(outcome.context, id);
    }
    for (const Phase phase : spec_.program.phases()) {
      for (const Breach& breach : outcome.trace(phase).breaches) {
        Failure failure = guard_failure(breach);
        failure.seed = seed_;
        failure.phase = phase;
        failure.a_context = outcome.context;
        failure.explanation = explain_breach(spec_.program, outcome.context, breach);
        tally_.add(std::move(failure));
      }
    }
  }
}

Failure Assessment::start_failure(Phase phase, TensorId id, const Comparison& comparison,
                                  const Tensor& a) const {
  const TensorInfo& tensor = spec_.program.tensors[id];
  const bool is_input_grad = std::ranges::count(spec_.program.input_grads, id) > 0;
  return {.seed = seed_,
          .phase = phase,
          .tensor = tensor.name,
          .label = is_input_grad ? spec_.program.tensors[tensor.gradient_of].name : tensor.name,
          .error = comparison.error,
          .location = unravel(comparison.worst, tensor.shape),
          .a = a.at(comparison.worst),
          .dtype = a.dtype(),
          .failed = comparison.failed,
          .elements = a.size(),
          .a_excerpt = Excerpt::of(tensor.shape, [&](Index i) { return a.at(i); })};
}

void Assessment::note_coverage(int context, TensorId id, const Coverage& coverage, bool passed) {
  if (coverage.elements > coverage.undecidable) decided_.insert(context);
  if (!passed) return;
  const auto warn = [&](Warning::Kind kind, Index affected) {
    if (affected > 0)
      tally_.add(Warning{
          kind, spec_.program.tensors[id].name, affected, coverage.elements, seed_, {context}});
  };
  if (coverage.zeros == coverage.elements) {
    warn(Warning::Kind::all_zero, coverage.zeros);
  } else {
    if (coverage.zeros >= coverage.elements - coverage.elements / 20)
      warn(Warning::Kind::nearly_all_zero, coverage.zeros);
    if (!coverage.rejects_zeros) warn(Warning::Kind::zeros_would_pass, coverage.elements);
  }
  if (2 * coverage.not_finite > coverage.elements)
    warn(Warning::Kind::not_finite, coverage.not_finite);
  warn(Warning::Kind::too_fine, coverage.too_fine);
  warn(Warning::Kind::undecidable, coverage.undecidable);
}

void Assessment::compare_with_reference(std::size_t outcome) {
  const ContextResult& judged = judgement(outcome);
  for (const auto& [key, overall] : judged.overall) {
    const auto [phase, id] = key;
    // A node's own inputs leave less in doubt than the whole graph does.
    const auto local = judged.by_node.find(id);
    const TensorResult& sharpest =
        phase == Phase::train && local != judged.by_node.end() ? local->second : overall;
    tally_.add(Margin{spec_.program.tensors[id].name,
                      std::max(overall.comparison.error, sharpest.comparison.error),
                      outcomes_[outcome].context, reference_context, seed_});
    if (phase == Phase::train)
      note_coverage(outcomes_[outcome].context, id, sharpest.coverage,
                    !overall.is_wrong() && !sharpest.is_wrong());
    if (overall.is_wrong()) report_defect(outcome, phase, id);
  }
  for (const auto& [id, verdict] : judged.by_node) {
    const auto overall = judged.overall.find({Phase::train, id});
    const bool is_reported = overall != judged.overall.end() && overall->second.is_wrong();
    if (verdict.is_wrong() && !is_reported) report_defect(outcome, Phase::train, id);
  }
}

void Assessment::report_defect(std::size_t outcome, Phase phase, TensorId id) {
  const ContextRun& wrong = outcomes_[outcome];
  const ContextResult& judged = judgement(outcome);
  const bool by_node =
      phase == Phase::train && judged.by_node.contains(id) && judged.by_node.at(id).is_wrong();
  const TensorResult& verdict = by_node ? judged.by_node.at(id) : judged.overall.at({phase, id});
  const Comparison& comparison = verdict.comparison;
  const ElementRef spot{phase, id, comparison.worst};
  const ElementDetail examination = examine(by_node ? wrong.node_basis() : wrong.basis, spot);
  const Tensor& values = *wrong.tensor(phase, id);
  const FloatFormat format = format_of(values.dtype());

  Failure failure = start_failure(phase, id, comparison, values);
  failure.a_context = wrong.context;
  tally_.add(Margin{failure.tensor, failure.error, wrong.context, reference_context, seed_});
  const double nearest = verdict.broken_tie ? examination.bound.estimate.value
                                            : examination.bound.nearest_outcome(failure.a);
  failure.b = format.round(nearest);
  failure.bound = examination.bound.radius(nearest);
  failure.b_excerpt = Excerpt::of(
      values.shape(), [&](Index i) { return format.round(examination.estimates.at(i).value); });
  failure.explanation = explain_defect({wrong, judged}, spot, examination);
  if (extras_.maps) failure.map = map_of(values, verdict, examination);
  tally_.add(std::move(failure));
}

void Assessment::compare_with_first_run(std::span<const ContextRun> first) {
  for (std::size_t o = 0; o < outcomes_.size(); ++o) {
    for (const Phase phase : spec_.program.phases()) {
      for (const TensorId id : spec_.program.compared(phase)) {
        const SharedTensor now = outcomes_[o].tensor(phase, id);
        const SharedTensor before = first[o].tensor(phase, id);
        if (!now || !before) continue;
        Variation variation{outcomes_[o].context, spec_.program.tensors[id].name, 0, 0, true};
        count_differences(*now, *before, variation);
        if (variation.affected == 0) continue;
        variation.within_bounds =
            !spec_.program.is_defined() ||
            (!judge(first.subspan(o, 1)).front().is_wrong(first[o], phase, id) &&
             !judgement(o).is_wrong(outcomes_[o], phase, id));
        tally_.add(variation);
      }
    }
  }
}

}  // namespace consistency
