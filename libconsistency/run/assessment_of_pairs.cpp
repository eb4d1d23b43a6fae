#include "libconsistency/compare/tolerance.hpp"
#include "libconsistency/explain/explain.hpp"
#include "libconsistency/run/assessment.hpp"

// The part of an assessment that holds two contexts against each other, under a fixed tolerance.
namespace consistency {

void Assessment::compare_pair(std::size_t earlier, std::size_t later) {
  compare_where_narrower(later, earlier);
  compare_where_narrower(earlier, later);
}

std::optional<DType> Assessment::dtype_of_pair(std::size_t a, std::size_t b, Phase phase,
                                               TensorId id) const {
  if (!outcomes_[a].tensor(phase, id) || !outcomes_[b].tensor(phase, id)) return {};
  const auto side = [&](std::size_t o) {
    return PairSide{outcomes_[o].tensor(phase, id)->dtype(), outcomes_[o].basis.precision.dtype,
                    outcomes_[o].context};
  };
  if (!is_side_a(side(a), side(b))) return {};
  return tolerance_dtype(side(a), side(b));
}

void Assessment::compare_where_narrower(std::size_t a, std::size_t b) {
  std::vector<Failure> failures;
  std::vector<ElementRef> spots;
  const auto passes = [&](Phase phase, TensorId id) {
    const std::optional<DType> dtype = dtype_of_pair(a, b, phase, id);
    if (!dtype) return true;
    const Tensor& a_values = *outcomes_[a].tensor(phase, id);
    const Tensor& b_values = *outcomes_[b].tensor(phase, id);
    if (extras_.tolerance_stats) tally_.tolerance_stats.measure(*dtype, a_values, b_values);
    if (spec_.tolerance.is_derived()) return true;

    const Allowance& allowance = spec_.tolerance.fixed.at(*dtype);
    Coverage coverage;
    const Comparison comparison = compare(a_values, b_values, allowance, &coverage);
    tally_.add(Margin{spec_.program.tensors[id].name, comparison.error, outcomes_[a].context,
                      outcomes_[b].context, seed_});
    if (phase == Phase::train)
      note_coverage(outcomes_[a].context, id, coverage, comparison.failed == 0);
    if (a_values.size() > 0) decided_.insert(outcomes_[b].context);
    if (comparison.failed == 0) return true;
    failures.push_back(pair_failure(
        a, b, spots.emplace_back(ElementRef{phase, id, comparison.worst}), comparison, allowance));
    return false;
  };

  for (const TensorId id : spec_.program.outputs) {
    const auto is_shared = [&](std::size_t o) {
      return outcomes_[o].tensor(Phase::predict, id) == outcomes_[o].tensor(Phase::train, id);
    };
    if (!passes(Phase::train, id) || !is_shared(a) || !is_shared(b)) passes(Phase::predict, id);
  }
  for (const TensorId id : spec_.program.input_grads) passes(Phase::train, id);
  if (!failures.empty()) explain(a, b, spots, std::move(failures));
}

Failure Assessment::pair_failure(std::size_t a, std::size_t b, const ElementRef& spot,
                                 const Comparison& comparison, const Allowance& allowance) const {
  const Tensor& a_values = *outcomes_[a].tensor(spot.phase, spot.tensor);
  const SharedTensor b_values =
      stored_as(outcomes_[b].tensor(spot.phase, spot.tensor), a_values.dtype());
  Failure failure = start_failure(spot.phase, spot.tensor, comparison, a_values);
  failure.a_context = outcomes_[a].context;
  failure.b_context = outcomes_[b].context;
  failure.b = b_values->at(comparison.worst);
  failure.b_excerpt = Excerpt::of(a_values.shape(), [&](Index i) { return b_values->at(i); });
  failure.allowance = allowance;
  if (!extras_.maps) return failure;
  failure.map = std::make_shared<ErrorMap>(ErrorMap::of(a_values.shape(), [&](Index i) {
    const double x = a_values.at(i), y = b_values->at(i);
    return ErrorMap::Cell{error_ratio(x, y, allowance.atol + allowance.rtol * std::abs(y)), x, y,
                          i};
  }));
  return failure;
}

void Assessment::explain(std::size_t a, std::size_t b, std::span<const ElementRef> spots,
                         std::vector<Failure> failures) {
  const Explanation undefined{
      Cause::unknown,
      {},
      {R"(The operator has no definition, so nothing says which side is right. Give it a "reference".)"}};
  std::vector<Allowance> allowances;
  for (const Failure& failure : failures) allowances.push_back(*failure.allowance);
  std::vector<Explanation> explanations =
      spec_.program.is_defined() ? explain_pair({outcomes_[a], judgement(a)},
                                                {outcomes_[b], judgement(b)}, spots, allowances)
                                 : std::vector(spots.size(), undefined);
  for (std::size_t f = 0; f < failures.size(); ++f) {
    failures[f].explanation = std::move(explanations[f]);
    tally_.add(std::move(failures[f]));
  }
}

}  // namespace consistency
