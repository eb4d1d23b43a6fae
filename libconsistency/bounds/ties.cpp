#include "libconsistency/bounds/ties.hpp"

#include "libconsistency/bounds/derivation.hpp"

namespace consistency {
namespace {

using reference::Entry;

/// The sets of elements that ties connect.
class TieSets {
 public:
  void join(Entry one, Entry other) {
    const Entry root = find(one);
    parents_[find(other)] = root;
  }

  std::map<Entry, std::vector<Entry>> sets() {
    std::map<Entry, std::vector<Entry>> members;
    for (const auto& [entry, parent] : parents_) members[find(entry)].push_back(entry);
    return members;
  }

 private:
  Entry find(Entry entry) {
    Entry* parent = &parents_.try_emplace(entry, entry).first->second;
    while (parents_.at(*parent) != *parent) *parent = parents_.at(*parent);
    return *parent;
  }

  std::map<Entry, Entry> parents_;
};

class TieJudge {
 public:
  TieJudge(const ContextRun& outcome, const Step& step, ContextResult& judgement)
      : basis_(outcome.node_basis()),
        dtypes_(storage_dtypes(*basis_.program, basis_.precision)),
        step_(step),
        judgement_(judgement) {}

  void run() {
    // The total is known only where the gradient that came in is.
    if (!basis_.given[step_.result_grads.front()]) return;
    for (const TensorId id : step_.writes) {
      if (basis_.given[id]) estimates_.try_emplace(id, basis_.given[id]->size(), dtypes_[id]);
    }
    TieSets ties;
    Derivation derivation(basis_, Phase::train);
    derivation.on_tie = [&](Entry one, Entry other) { ties.join(one, other); };
    derivation.quickly(step_.writes, [&](TensorId id, Index i, const Bound& bound) {
      if (estimates_.contains(id)) estimates_.at(id).set(i, bound.estimate);
    });
    for (const auto& [root, members] : ties.sets()) judge_set(members);
  }

 private:
  void judge_set(const std::vector<Entry>& members) {
    long double total = 0;
    long double true_total = 0;
    long double allowed = 0;
    for (const auto& [port, element] : members) {
      const GradientSlot& slot = step_.input_grads[port];
      if (!estimates_.contains(slot.tensor)) return;
      const double value = basis_.given[slot.tensor]->at(element);
      const double initial =
          slot.initial == no_tensor ? 0 : basis_.given[slot.initial]->at(element);
      const Bound bound{estimates_.at(slot.tensor).at(element), dtypes_[slot.tensor],
                        initial == 0 ? 0 : value - initial};
      if (bound.is_undecidable()) return;
      total += value - initial;
      true_total +=
          static_cast<long double>(bound.estimate.value) + bound.estimate.residual - initial;
      allowed += bound.radius(value);
    }
    const auto ratio = static_cast<double>(std::abs(total - true_total) / allowed);
    if (!(ratio > 1) || std::isinf(ratio)) return;

    const auto [port, element] = members.back();
    const TensorId id = step_.input_grads[port].tensor;
    TensorResult& verdict = judgement_.by_node.contains(id)
                                ? judgement_.by_node.at(id)
                                : judgement_.overall.at({Phase::train, id});
    // An element that is wrong by itself is the plainer evidence.
    if (verdict.is_wrong() && !verdict.broken_tie) return;
    verdict.suspect(element, basis_.given[id]->size());
    verdict.comparison.add(element, ratio);
    if (verdict.comparison.worst == element) {
      verdict.broken_tie = {std::ssize(members), static_cast<double>(total),
                            static_cast<double>(true_total)};
    }
  }

  BoundInputs basis_;
  std::vector<DType> dtypes_;
  const Step& step_;
  ContextResult& judgement_;
  std::map<TensorId, reference::EstimateTable> estimates_;
};

}  // namespace

void judge_ties(const ContextRun& outcome, ContextResult& judgement) {
  const Program& program = *outcome.basis.program;
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::backward && program.nodes[step.node].op->has_ties)
      TieJudge(outcome, step, judgement).run();
  }
}

}  // namespace consistency
