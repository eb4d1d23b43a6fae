#include "libconsistency/bounds/context_result.hpp"

#include <algorithm>

#include "libconsistency/bounds/ties.hpp"

namespace consistency {
namespace {

bool same_basis(const ContextRun& a, const ContextRun& b) {
  return a.basis.precision == b.basis.precision && a.basis.given == b.basis.given;
}

void judge_overall(std::span<const ContextRun> outcomes, std::size_t first,
                   std::vector<ContextResult>& judgements) {
  const Program& program = *outcomes[first].basis.program;
  std::vector<Observed> claims;
  std::vector<std::pair<TensorResult*, std::size_t>> claim_of;
  for (std::size_t o = first; o < outcomes.size(); ++o) {
    if (!judgements[o].overall.empty() || !same_basis(outcomes[o], outcomes[first])) continue;
    for (const Phase phase : program.phases()) {
      for (const TensorId id : program.compared(phase)) {
        const Tensor* const values = outcomes[o].tensor(phase, id).get();
        if (values == nullptr) continue;
        const auto twin = std::ranges::find_if(claims, [&](const Observed& claim) {
          return claim.tensor == id && program.defining(claim.phase) == program.defining(phase) &&
                 identical(*claim.values, *values);
        });
        claim_of.emplace_back(&judgements[o].overall[{phase, id}], twin - claims.begin());
        if (twin == claims.end()) claims.push_back({id, values, phase});
      }
    }
  }
  const std::vector<TensorResult> verdicts = judge(outcomes[first].basis, claims);
  for (const auto& [verdict, claim] : claim_of) *verdict = verdicts[claim];
}

void judge_by_node(const ContextRun& outcome, ContextResult& judgement) {
  std::vector<Observed> claims;
  bool shows_intermediates = false;
  for (const Step& step : outcome.basis.program->steps) {
    for (const TensorId id : step.reads) {
      shows_intermediates |= !outcome.basis.given[id] && outcome.tensor(Phase::train, id);
    }
    for (const TensorId id : step.writes) {
      if (const SharedTensor& values = outcome.tensor(Phase::train, id))
        claims.push_back({id, values.get()});
    }
  }
  if (!shows_intermediates) return;
  std::vector<TensorResult> verdicts = judge(outcome.node_basis(), claims);
  for (std::size_t c = 0; c < claims.size(); ++c)
    judgement.by_node[claims[c].tensor] = std::move(verdicts[c]);
}

/// Where each node is right on the very values that it read, the whole is right too.
void conclude_from_nodes(const ContextRun& outcome, ContextResult& judgement) {
  const Program& program = *outcome.basis.program;
  const auto is_wrong = [](const auto& node) { return node.second.is_wrong(); };
  if (!outcome.trace(Phase::train).reads_what_it_shows ||
      std::ranges::any_of(judgement.by_node, is_wrong))
    return;

  decltype(judgement.overall) overall;
  for (const Phase phase : program.phases()) {
    for (const TensorId id : program.compared(phase)) {
      const SharedTensor& values = outcome.tensor(phase, id);
      if (!values) continue;
      if (program.defining(phase) != Phase::train || !judgement.by_node.contains(id) ||
          !identical(*values, *outcome.tensor(Phase::train, id)))
        return;
      overall[{phase, id}] = judgement.by_node.at(id);
    }
  }
  judgement.overall = std::move(overall);
}

}  // namespace

BoundInputs ContextRun::node_basis() const {
  BoundInputs with_intermediates = basis;
  with_intermediates.given = trace(Phase::train).tensors;
  with_intermediates.intermediates_are_copies = !trace(Phase::train).reads_what_it_shows;
  return with_intermediates;
}

TensorId ContextResult::first_wrong(const ContextRun& outcome, Phase phase, TensorId id) const {
  if (!identical(*outcome.tensor(phase, id), *outcome.tensor(Phase::train, id))) return no_tensor;
  const Program& program = *outcome.basis.program;
  // Tensors are numbered in the order in which they are computed.
  for (const TensorId earlier : program.leading_to(id)) {
    const auto verdict = by_node.find(earlier);
    if (verdict != by_node.end() && verdict->second.is_wrong()) return earlier;
  }
  return no_tensor;
}

bool ContextResult::is_wrong(const ContextRun& outcome, Phase phase, TensorId id) const {
  const auto verdict = overall.find({phase, id});
  return (verdict != overall.end() && verdict->second.is_wrong()) ||
         (outcome.tensor(phase, id) && first_wrong(outcome, phase, id) != no_tensor);
}

std::vector<ContextResult> judge(std::span<const ContextRun> outcomes) {
  std::vector<ContextResult> judgements(outcomes.size());
  for (std::size_t o = 0; o < outcomes.size(); ++o) {
    judge_by_node(outcomes[o], judgements[o]);
    conclude_from_nodes(outcomes[o], judgements[o]);
  }
  for (std::size_t o = 0; o < outcomes.size(); ++o) {
    if (judgements[o].overall.empty()) judge_overall(outcomes, o, judgements);
    judge_ties(outcomes[o], judgements[o]);
  }
  return judgements;
}

}  // namespace consistency
