#include "libconsistency/graph/backward.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace consistency {
namespace {

using TensorSet = std::set<TensorId>;

bool any_in(const std::vector<TensorId>& ids, const TensorSet& set) {
  return std::ranges::any_of(ids, [&](TensorId id) { return set.contains(id); });
}

std::vector<TensorId> differentiable_operands(const Node& node) {
  std::vector<TensorId> ids;
  for (std::size_t port = 0; port < node.inputs.size(); ++port) {
    if (node.inputs[port] != no_tensor && node.port(port).differentiable) {
      ids.push_back(node.inputs[port]);
    }
  }
  return ids;
}

std::vector<TensorId> differentiable_results(const Program& program, const Node& node) {
  std::vector<TensorId> ids;
  for (std::size_t port = 0; port < node.results.size(); ++port) {
    const TensorId id = node.results[port];
    if (id != no_tensor && node.op->results[port].differentiable &&
        program.tensors[id].is_variable())
      ids.push_back(id);
  }
  return ids;
}

/// Appends the backward steps to a program, visiting its nodes from last to first.
class BackwardBuilder {
 public:
  BackwardBuilder(Program& program, const std::map<TensorId, GradReq>& requests)
      : program_(program), requests_(requests) {
    for (const auto& [input, req] : requests) {
      if (req != GradReq::null) needed_.insert(input);
    }
    for (const Node& node : program.nodes) {
      if (!any_in(differentiable_operands(node), needed_)) continue;
      for (const TensorId result : differentiable_results(program, node)) needed_.insert(result);
    }
  }

  void build(bool outputs_are_head_grads) {
    for (const TensorId output : program_.outputs) {
      if (!needed_.contains(output)) continue;
      gradients_[output] = outputs_are_head_grads ? output : add_gradient(output, "");
      if (!outputs_are_head_grads) program_.head_grads.push_back(gradients_[output]);
    }
    for (int node = static_cast<int>(program_.nodes.size()); node-- > 0;) add_node(node);
    name_totals();
  }

 private:
  TensorId add_gradient(TensorId of, const std::string& suffix) {
    const TensorInfo& value = program_.tensors[of];
    return program_.add_tensor({.name = value.name + ".grad" + suffix,
                                .shape = value.shape,
                                .gradient_of = of,
                                .stored_like = of});
  }

  TensorId gradient_so_far(TensorId of) const {
    const auto found = gradients_.find(of);
    return found == gradients_.end() ? no_tensor : found->second;
  }

  void add_node(int index) {
    const Node& node = program_.nodes[index];
    Step step{Step::Kind::backward, index, program_.steps[index].reads, {}};
    for (const TensorId result : node.results) {
      step.result_grads.push_back(gradient_so_far(result));
      if (step.result_grads.back() != no_tensor) step.reads.push_back(step.result_grads.back());
    }
    if (step.reads.size() == program_.steps[index].reads.size()) return;

    std::vector<Step> joins;
    step.input_grads.resize(node.inputs.size());
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
      const TensorId input = node.inputs[port];
      if (input == no_tensor || !node.port(port).differentiable) continue;
      if (!needed_.contains(input)) continue;

      const std::string part = fmt::format("@{}.{}", node.position, node.input_name(port));
      GradientSlot& slot = step.input_grads[port];
      slot = {add_gradient(input, part), GradReq::write};
      step.writes.push_back(slot.tensor);
      if (const TensorId earlier = gradient_so_far(input); earlier != no_tensor) {
        gradients_[input] = add_gradient(input, part + ".joined");
        joins.push_back({Step::Kind::join, index, {earlier, slot.tensor}, {gradients_[input]}});
        continue;
      }
      gradients_[input] = slot.tensor;
      if (requests_.contains(input) && requests_.at(input) == GradReq::add) {
        slot.req = GradReq::add;
        slot.initial = program_.initial_grads.emplace_back(add_gradient(input, ".initial"));
        step.reads.push_back(slot.initial);
      }
    }
    program_.steps.push_back(std::move(step));
    program_.steps.insert(program_.steps.end(), joins.begin(), joins.end());
  }

  /// Names the total gradient of each tensor `x` as `x.grad`. Outputs are skipped, since their head
  /// gradients have that name.
  void name_totals() {
    for (const auto& [of, total] : gradients_) {
      if (std::ranges::count(program_.outputs, of) == 0) {
        program_.tensors[total].name = program_.tensors[of].name + ".grad";
      }
      if (requests_.contains(of)) program_.input_grads.push_back(total);
    }
  }

  Program& program_;
  const std::map<TensorId, GradReq>& requests_;
  TensorSet needed_;
  std::map<TensorId, TensorId> gradients_;
};

}  // namespace

std::vector<TensorId> differentiable_inputs(const Program& program) {
  TensorSet reached(program.outputs.begin(), program.outputs.end());
  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    if (!any_in(differentiable_results(program, *node), reached)) continue;
    for (const TensorId operand : differentiable_operands(*node)) reached.insert(operand);
  }
  std::vector<TensorId> inputs;
  std::ranges::copy_if(program.inputs, std::back_inserter(inputs), [&](TensorId id) {
    return reached.contains(id) && program.tensors[id].is_variable();
  });
  return inputs;
}

void add_backward(Program& program, const std::map<TensorId, GradReq>& requests,
                  bool outputs_are_head_grads) {
  BackwardBuilder(program, requests).build(outputs_are_head_grads);
}

}  // namespace consistency
