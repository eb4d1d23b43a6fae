#include "libconsistency/bounds/solver.hpp"

#include "libconsistency/bounds/screening.hpp"

namespace consistency {
namespace {

void count(const Bound& bound, Coverage& coverage) {
  ++coverage.elements;
  if (bound.is_undecidable()) ++coverage.undecidable;
  if (bound.estimate.value == 0) ++coverage.zeros;
  if (!(std::abs(bound.estimate.value) <= format_of(bound.dtype).largest())) ++coverage.not_finite;
  coverage.rejects_zeros = coverage.rejects_zeros || bound.ratio(0) > 1;
}

void judge_pass(const BoundInputs& basis, std::span<const Observed> claims, Phase phase,
                std::vector<TensorResult>& verdicts) {
  const Docket docket(*basis.program, claims, phase);
  if (docket.targets.empty()) return;

  // The screen and the quick pass can only acquit. What they cannot is listed as wrong until the
  // thorough pass rules.
  Derivation derivation(basis, phase);
  const bool is_screened = screen(basis, docket, verdicts, derivation);
  const auto judge_quickly = [&](TensorId tensor, Index i, const Bound& bound) {
    for (const std::size_t c : docket.on[tensor]) {
      TensorResult& verdict = verdicts[c];
      if (is_screened && !verdict.suspects(i)) continue;
      count(bound, verdict.coverage);
      if (const double ratio = bound.ratio(claims[c].values->at(i)); ratio <= 1) {
        verdict.comparison.add(i, ratio);
        if (is_screened) verdict.wrong_elements[i] = false;
        continue;
      }
      verdict.suspect(i, claims[c].values->size());
      derivation.mark(derivation.current_slice());
    }
  };
  if (is_screened) {
    derivation.quickly_where_marked(judge_quickly);
  } else {
    derivation.quickly(docket.targets, judge_quickly);
  }

  derivation.thoroughly([&](const auto& element, const reference::Tracker& /*tracker*/) {
    for (const std::size_t c : docket.on[element.tensor]) {
      TensorResult& verdict = verdicts[c];
      if (!verdict.suspects(element.index)) continue;
      const Bound bound = derivation.bound_of(element);
      const double ratio = bound.ratio(claims[c].values->at(element.index));
      verdict.comparison.add(element.index, ratio);
      verdict.wrong_elements[element.index] = ratio > 1;
      if (bound.is_undecidable()) ++verdict.coverage.undecidable;
    }
  });
}

}  // namespace

std::vector<TensorResult> judge(const BoundInputs& basis, std::span<const Observed> claims) {
  std::vector<TensorResult> verdicts(claims.size());
  for (const Phase phase : basis.program->phases()) judge_pass(basis, claims, phase, verdicts);
  for (TensorResult& verdict : verdicts) {
    if (!verdict.is_wrong()) verdict.wrong_elements.clear();
  }
  return verdicts;
}

std::vector<bool> refute(const BoundInputs& basis, std::span<const Observed> claims) {
  const Docket docket(*basis.program, claims, Phase::train);
  Derivation derivation(basis, Phase::train);
  std::vector<std::pair<double, Derivation::Slice>> worst(claims.size());
  derivation.quickly(docket.targets, [&](TensorId tensor, Index i, const Bound& bound) {
    for (const std::size_t c : docket.on[tensor]) {
      const double ratio = bound.ratio(claims[c].values->at(i));
      if (ratio > worst[c].first) worst[c] = {ratio, derivation.current_slice()};
    }
  });
  for (const auto& [ratio, slice] : worst) {
    if (ratio > 1) derivation.mark(slice);
  }

  std::vector<bool> wrong(claims.size());
  derivation.thoroughly([&](const auto& element, const reference::Tracker& /*tracker*/) {
    for (const std::size_t c : docket.on[element.tensor]) {
      if (worst[c].first > 1 &&
          derivation.bound_of(element).ratio(claims[c].values->at(element.index)) > 1)
        wrong[c] = true;
    }
  });
  // Where the worst slice was acquitted, another may not be.
  for (std::size_t c = 0; c < claims.size(); ++c) {
    if (worst[c].first > 1 && !wrong[c])
      wrong[c] = judge(basis, claims.subspan(c, 1)).front().is_wrong();
  }
  return wrong;
}

}  // namespace consistency
