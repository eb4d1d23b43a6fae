#include "libconsistency/compare/verdict.hpp"

#include "libconsistency/compare/derivation.hpp"

namespace consistency {
namespace {

void count(const Bound& bound, Coverage& coverage) {
  ++coverage.elements;
  if (bound.is_undecidable()) ++coverage.undecidable;
  if (bound.estimate.value == 0) ++coverage.zeros;
  if (!(std::abs(bound.estimate.value) <= format_of(bound.dtype).largest())) ++coverage.not_finite;
  coverage.rejects_zeros = coverage.rejects_zeros || bound.ratio(0) > 1;
}

}  // namespace

std::vector<Verdict> judge(const Basis& basis, std::span<const Claim> claims) {
  std::vector<Verdict> verdicts(claims.size());
  std::vector<std::vector<std::size_t>> claims_on(basis.program->tensors.size());
  std::vector<TensorId> targets;
  for (std::size_t c = 0; c < claims.size(); ++c) {
    claims_on[claims[c].tensor].push_back(c);
    targets.push_back(claims[c].tensor);
  }

  // The quick pass can only acquit. What it cannot is listed as wrong until the thorough one rules.
  Derivation derivation(basis);
  derivation.quickly(targets, [&](TensorId tensor, Index i, const Bound& bound) {
    bool is_suspect = false;
    for (const std::size_t c : claims_on[tensor]) {
      Verdict& verdict = verdicts[c];
      count(bound, verdict.coverage);

      if (const double ratio = bound.ratio(claims[c].values->at(i)); ratio <= 1) {
        verdict.comparison.add(i, ratio);
        continue;
      }
      verdict.wrong_elements.resize(claims[c].values->size());
      verdict.wrong_elements[i] = is_suspect = true;
    }
    return is_suspect;
  });

  derivation.thoroughly([&](const auto& element, const reference::Tracker& /*tracker*/) {
    for (const std::size_t c : claims_on[element.tensor]) {
      Verdict& verdict = verdicts[c];
      if (verdict.wrong_elements.empty() || !verdict.wrong_elements[element.index]) continue;
      const Bound bound = derivation.bound_of(element);
      const double ratio = bound.ratio(claims[c].values->at(element.index));
      verdict.comparison.add(element.index, ratio);
      verdict.wrong_elements[element.index] = ratio > 1;
      if (bound.is_undecidable()) ++verdict.coverage.undecidable;
    }
  });
  for (Verdict& verdict : verdicts) {
    if (!verdict.is_wrong()) verdict.wrong_elements.clear();
  }
  return verdicts;
}

}  // namespace consistency
