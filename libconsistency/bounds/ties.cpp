#include "libconsistency/bounds/context_result.hpp"

namespace consistency {
namespace {

/// The sets of elements that ties connect.
class TieSets {
 public:
  void join(InputElement one, InputElement other) {
    const InputElement root = find(one);
    parents_[find(other)] = root;
  }

  std::map<InputElement, std::vector<InputElement>> sets() {
    std::map<InputElement, std::vector<InputElement>> members;
    for (const auto& [entry, parent] : parents_) members[find(entry)].push_back(entry);
    return members;
  }

 private:
  InputElement find(InputElement entry) {
    InputElement* parent = &parents_.try_emplace(entry, entry).first->second;
    while (parents_.at(*parent) != *parent) *parent = parents_.at(*parent);
    return *parent;
  }

  std::map<InputElement, InputElement> parents_;
};

class TieJudge {
 public:
  TieJudge(const ContextRun& run, const Step& step, ContextResult& result)
      : sampling_(run.sampling),
        solver_(run.inputs_by_node()),
        given_(solver_.inputs().given),
        step_(step),
        result_(result) {}

  void run() {
    // The total is known only where the gradient that came in is.
    if (!given_[step_.result_grads.front()]) return;
    TieSets ties;
    Selection needed;
    for (const TensorId id : step_.writes)
      needed[id] = sampling_.grid(solver_.inputs().program->tensors[id].shape);
    solver_.find_ties(needed, [&](InputElement one, InputElement other) { ties.join(one, other); });
    const auto sets = ties.sets();
    for (const auto& [root, members] : sets) {
      for (const auto& [port, element] : members) {
        const TensorId id = step_.input_grads[port].tensor;
        if (id != no_tensor) needed[id].add(element);
      }
    }
    solver_.prepare_bounds(Phase::train, needed);
    for (const auto& [id, elements] : needed)
      bounds_[id] = &solver_.bounds(Phase::train, id, elements);
    for (const auto& [root, members] : sets) judge_set(members);
  }

 private:
  void judge_set(const std::vector<InputElement>& members) {
    long double total = 0;
    long double true_total = 0;
    long double allowed = 0;
    for (const auto& [port, element] : members) {
      const GradientSlot& slot = step_.input_grads[port];
      if (slot.tensor == no_tensor || !given_[slot.tensor]) return;
      const double value = given_[slot.tensor]->at(element);
      const double initial = slot.initial == no_tensor ? 0 : given_[slot.initial]->at(element);
      Bound bound = bounds_.at(slot.tensor)->at(element);
      bound.addend = initial == 0 ? 0 : value - initial;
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
    TensorResult& of_tensor = result_.by_node.contains(id) ? result_.by_node.at(id)
                                                           : result_.overall.at({Phase::train, id});
    // An element that is wrong by itself is the plainer evidence.
    if (of_tensor.is_wrong() && !of_tensor.broken_tie) return;
    of_tensor.wrong_elements.add(element);
    of_tensor.comparison.add(element, ratio);
    if (of_tensor.comparison.worst == element) {
      of_tensor.broken_tie = {std::ssize(members), static_cast<double>(total),
                              static_cast<double>(true_total)};
    }
  }

  Sampling sampling_;
  Solver solver_;
  const Tensors& given_;
  const Step& step_;
  ContextResult& result_;
  std::map<TensorId, const TensorBounds*> bounds_;
};

}  // namespace

void judge_ties(const ContextRun& run, ContextResult& result) {
  const Program& program = *run.inputs.program;
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::backward && program.nodes[step.node].op->has_ties)
      TieJudge(run, step, result).run();
  }
}

}  // namespace consistency
