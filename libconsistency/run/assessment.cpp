#include "libconsistency/run/assessment.hpp"

#include <algorithm>
#include <array>

#include "libconsistency/compare/examination.hpp"
#include "libconsistency/compare/sides.hpp"
#include "libconsistency/core/float_format.hpp"
#include "libconsistency/explain/explain.hpp"

namespace consistency {
namespace {

template <class ValueAt>
Excerpt excerpt_of(const Shape& shape, ValueAt value_at) {
  constexpr Index length = 5;
  Excerpt excerpt{shape, {}};
  for (Index i = 0; i < (shape.empty() ? 1 : std::min(length, shape.back())); ++i)
    excerpt.values.push_back(value_at(i));
  return excerpt;
}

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

void count_differences(const Tensor& now, const Tensor& before, Variation& variation) {
  for (Index i = 0; i < now.size(); ++i) {
    if (error_ratio(now.at(i), before.at(i), 0) == 0) continue;
    ++variation.affected;
    variation.ulps = std::max(variation.ulps, ulp_distance(now.at(i), before.at(i), now.dtype()));
  }
}

}  // namespace

const Judgement& Assessment::judgement(std::size_t outcome) {
  if (judgements_.empty()) judgements_ = judge(outcomes_);
  return judgements_[outcome];
}

void Assessment::check_guards() {
  for (const Outcome& outcome : outcomes_) {
    for (const TensorId id : spec_.program.compared(Phase::train)) {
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
          .a_excerpt = excerpt_of(tensor.shape, [&](Index i) { return a.at(i); })};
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

void Assessment::compare_pair(std::size_t earlier, std::size_t later) {
  compare_where_narrower(later, earlier);
  compare_where_narrower(earlier, later);
}

void Assessment::compare_where_narrower(std::size_t a, std::size_t b) {
  std::vector<Failure> failures;
  std::vector<Spot> spots;
  std::vector<Allowance> allowances;
  for (const Phase phase : spec_.program.phases()) {
    for (const TensorId id : spec_.program.compared(phase)) {
      if (!outcomes_[a].tensor(phase, id) || !outcomes_[b].tensor(phase, id)) continue;
      const auto narrowness = [&](std::size_t o) {
        return Narrowness{outcomes_[o].tensor(phase, id)->dtype(),
                          outcomes_[o].basis.precision.dtype};
      };
      if (!is_side_a(narrowness(a), outcomes_[a].context, narrowness(b), outcomes_[b].context))
        continue;
      const Allowance& allowance =
          spec_.tolerance.fixed.at(tolerance_dtype(narrowness(a), narrowness(b)));
      const Tensor& a_values = *outcomes_[a].tensor(phase, id);
      const SharedTensor b_values = stored_as(outcomes_[b].tensor(phase, id), a_values.dtype());

      const Comparison comparison = compare(a_values, *b_values, allowance);
      tally_.add(Margin{spec_.program.tensors[id].name, comparison.error, outcomes_[a].context,
                        outcomes_[b].context, seed_});
      if (phase == Phase::train)
        note_coverage(outcomes_[a].context, id, coverage_of(*b_values, allowance),
                      comparison.failed == 0);
      if (a_values.size() > 0) decided_.insert(outcomes_[b].context);
      if (comparison.failed == 0) continue;

      Failure& failure = failures.emplace_back(start_failure(phase, id, comparison, a_values));
      failure.a_context = outcomes_[a].context;
      failure.b_context = outcomes_[b].context;
      failure.b = b_values->at(comparison.worst);
      failure.b_excerpt = excerpt_of(a_values.shape(), [&](Index i) { return b_values->at(i); });
      failure.allowance = allowances.emplace_back(allowance);
      spots.push_back({phase, id, comparison.worst});
    }
  }
  if (failures.empty()) return;

  std::vector<Explanation> explanations =
      spec_.program.is_defined()
          ? explain_pair({outcomes_[a], judgement(a)}, {outcomes_[b], judgement(b)}, spots,
                         allowances)
          : std::vector(
                spots.size(),
                Explanation{
                    Cause::unknown,
                    {},
                    {R"(The operator has no definition, so nothing says which side is right. Give it a "reference".)"}});
  for (std::size_t f = 0; f < failures.size(); ++f) {
    failures[f].explanation = std::move(explanations[f]);
    tally_.add(std::move(failures[f]));
  }
}

void Assessment::compare_with_reference(std::size_t outcome) {
  const Judgement& judged = judgement(outcome);
  for (const auto& [key, overall] : judged.overall) {
    const auto [phase, id] = key;
    // A node's own inputs leave less in doubt than the whole graph does.
    const auto local = judged.by_node.find(id);
    const Verdict& sharpest =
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
  const Outcome& wrong = outcomes_[outcome];
  const Judgement& judged = judgement(outcome);
  const bool by_node =
      phase == Phase::train && judged.by_node.contains(id) && judged.by_node.at(id).is_wrong();
  const Verdict& verdict = by_node ? judged.by_node.at(id) : judged.overall.at({phase, id});
  const Comparison& comparison = verdict.comparison;
  const Spot spot{phase, id, comparison.worst};
  const Examination examination = examine(by_node ? wrong.node_basis() : wrong.basis, spot);
  const Tensor& values = *wrong.tensor(phase, id);
  const FloatFormat format = format_of(values.dtype());

  Failure failure = start_failure(phase, id, comparison, values);
  failure.a_context = wrong.context;
  tally_.add(Margin{failure.tensor, failure.error, wrong.context, reference_context, seed_});
  const double nearest = verdict.broken_tie ? examination.bound.estimate.value
                                            : examination.bound.nearest_outcome(failure.a);
  failure.b = format.round(nearest);
  failure.bound = examination.bound.radius(nearest);
  failure.b_excerpt = excerpt_of(
      values.shape(), [&](Index i) { return format.round(examination.estimates.at(i).value); });
  failure.explanation = explain_defect({wrong, judged}, spot, examination);
  tally_.add(std::move(failure));
}

void Assessment::compare_with_first_run(std::span<const Outcome> first) {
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
