#include "libconsistency/power/fault.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace consistency::power {

namespace {

void add_to(std::vector<Target>& targets, const std::string& name, TensorId id) {
  auto target = std::ranges::find(targets, name, &Target::name);
  if (target == targets.end()) target = targets.insert(target, {name, {}});
  target->tensors.push_back(id);
}

/// A trace has many small nodes. Faults go into its results and gradients, and into its sums.
std::vector<Target> traced_targets(const Program& program) {
  const std::vector<TensorId> compared = program.compared(Phase::train);
  std::vector<Target> targets;
  for (const Step& step : program.steps) {
    const Node& node = program.nodes[step.node];
    const bool sums =
        !node.op->factors.empty() || node.op->name == "sum" || node.op->name == "mean";
    for (const TensorId id : step.writes) {
      const bool is_compared = std::ranges::count(compared, id) > 0;
      const TensorInfo& tensor = program.tensors[id];
      if (!(tensor.is_variable() || is_code(tensor.dtype.value())) ||
          !(is_compared || sums || node.quantizes()))
        continue;
      const std::string name =
          is_compared ? program.tensors[id].name : node.source.what + " at " + node.source.where;
      add_to(targets, name, id);
    }
  }
  return targets;
}

}  // namespace

std::vector<Target> targets_of(const Program& program) {
  if (program.is_traced) return traced_targets(program);
  std::vector<Target> targets;
  const auto add = [&](const Node& node, const std::string& port, TensorId id) {
    if (id == no_tensor) return;
    const std::string name =
        program.nodes.back().position == 0
            ? port
            : fmt::format("{} of node {} ({})", port, node.position, node.op->name);
    add_to(targets, name, id);
  };
  for (const Step& step : program.steps) {
    const Node& node = program.nodes[step.node];
    for (std::size_t port = 0; step.kind == Step::Kind::forward && port < node.results.size();
         ++port)
      add(node, node.op->results[port].name, node.results[port]);
    for (std::size_t port = 0; port < step.input_grads.size(); ++port)
      add(node, node.input_name(port) + ".grad", step.input_grads[port].tensor);
  }
  return targets;
}

}  // namespace consistency::power
