#include "libconsistency/graph/program.hpp"

#include <algorithm>

namespace consistency {

std::string_view name_of(Phase phase) { return phase == Phase::predict ? "predict" : "train"; }

TensorId Program::add_tensor(TensorInfo info) {
  tensors.push_back(std::move(info));
  return static_cast<TensorId>(tensors.size()) - 1;
}

std::vector<TensorId> Program::sources() const {
  std::vector<TensorId> ids = inputs;
  ids.insert(ids.end(), head_grads.begin(), head_grads.end());
  ids.insert(ids.end(), initial_grads.begin(), initial_grads.end());
  return ids;
}

std::span<const Phase> Program::phases() const {
  static constexpr std::array both{Phase::predict, Phase::train};
  const bool optimizes =
      std::ranges::any_of(nodes, [](const Node& node) { return node.op->is_optimizer; });
  return std::span(both).last(optimizes ? 1 : 2);
}

Phase Program::phase_for_bounds(Phase phase) const {
  const auto differs = [](const Node& node) { return node.op->depends_on_phase; };
  return !is_traced && std::ranges::any_of(nodes, differs) ? phase : Phase::train;
}

std::vector<TensorId> Program::compared(Phase phase) const {
  std::vector<TensorId> ids;
  ids.reserve(outputs.size() + input_grads.size());
  ids = outputs;
  if (phase == Phase::train) ids.insert(ids.end(), input_grads.begin(), input_grads.end());
  return ids;
}

const Step& Program::producer(TensorId id) const {
  return *std::ranges::find_if(
      steps, [id](const Step& step) { return std::ranges::count(step.writes, id) > 0; });
}

bool Program::is_costly_gradient(TensorId id) const {
  const Step& step = producer(id);
  const auto slot = std::ranges::find(step.input_grads, id, &GradientSlot::tensor);
  return slot != step.input_grads.end() &&
         nodes[step.node].port(slot - step.input_grads.begin()).has_costly_gradient;
}

std::set<TensorId> Program::leading_to(TensorId id) const {
  std::set<TensorId> found{id};
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (std::ranges::any_of(step->writes,
                            [&](TensorId written) { return found.contains(written); })) {
      found.insert(step->reads.begin(), step->reads.end());
    }
  }
  return found;
}

std::span<const Step> Program::steps_of(Phase phase) const {
  return {steps.data(), phase == Phase::train ? steps.size() : nodes.size()};
}

}  // namespace consistency
