#include "libconsistency/graph/forward.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace consistency {
namespace {

bool keeps_full_precision(const Node& node, const std::string& port) {
  return node.op->keeps_full_precision != nullptr && node.op->keeps_full_precision(node, port);
}

/// The input that a result replaces, or null.
TensorId* replaced_input(Node& node, std::size_t result) {
  const auto& ports = node.op->inputs;
  const auto port = std::ranges::find(ports, node.op->results[result], &Port::name);
  return port == ports.end() ? nullptr : &node.inputs[port - ports.begin()];
}

std::string result_name(const Node& node, std::size_t result, const std::string& name) {
  if (name.empty()) return node.op->results[result];
  return result == 0 ? name : name + "." + node.op->results[result];
}

void read_inputs(Program& program, Node& node, Step& step) {
  node.input_shapes.assign(node.inputs.size(), std::nullopt);
  for (std::size_t port = 0; port < node.inputs.size(); ++port) {
    if (node.inputs[port] == no_tensor) continue;
    TensorInfo& input = program.tensors[node.inputs[port]];
    node.input_shapes[port] = input.shape;
    input.full_precision |= keeps_full_precision(node, node.op->inputs[port].name);
    if (node.op->inputs[port].holds == Port::Holds::indices) input.fixed_dtype = DType::i64;
    if (input.fixed_dtype && contains(node.op->results, node.op->inputs[port].name)) {
      throw OperandError(node.op->inputs[port].name,
                         "this is updated in place, so it must be a tensor of real numbers.");
    }
    step.reads.push_back(node.inputs[port]);
  }
}

const Step& add_step(Program& program, Node& node, const std::string& name,
                     const std::string& suffix) {
  Step step{Step::Kind::forward, static_cast<int>(program.nodes.size()), {}, {}};
  read_inputs(program, node, step);

  const PortShapes shapes = node.op->result_shapes(node);
  node.results.assign(shapes.size(), no_tensor);
  for (std::size_t port = 0; port < shapes.size(); ++port) {
    if (!shapes[port]) continue;
    if (element_count(*shapes[port]) > max_elements) {
      throw OperandError("", fmt::format("the result would have shape {}, which is over the limit "
                                         "of 2^40 elements. Use smaller sizes.",
                                         shape_text(*shapes[port])));
    }
    const TensorId* const replaced = replaced_input(node, port);
    node.results[port] =
        program.add_tensor({.name = result_name(node, port, name) + suffix,
                            .shape = *shapes[port],
                            .stored_like = replaced != nullptr ? *replaced : no_tensor,
                            .full_precision = keeps_full_precision(node, node.op->results[port])});
    step.writes.push_back(node.results[port]);
  }
  program.nodes.push_back(node);
  return program.steps.emplace_back(std::move(step));
}

}  // namespace

std::vector<TensorId> add_forward(Program& program, Node node, const std::string& name) {
  if (!node.op->is_optimizer) return add_step(program, node, name, "").writes;

  std::vector<TensorId> computed;
  const Index steps = node.attributes.integer("steps");
  for (Index step = 1; step <= steps; ++step) {
    const std::string suffix = step == steps ? "" : fmt::format(".step{}", step);
    node.iteration = step - 1;
    const std::vector<TensorId>& written = add_step(program, node, name, suffix).writes;
    computed.insert(computed.end(), written.begin(), written.end());
    for (std::size_t port = 0; port < node.results.size(); ++port) {
      *replaced_input(node, port) = node.results[port];
    }
  }
  return computed;
}

}  // namespace consistency
