#include "libconsistency/graph/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace consistency {
namespace {

bool keeps_full_precision(const Node& node, const std::string& port) {
  return node.op->keeps_full_precision != nullptr && node.op->keeps_full_precision(node, port);
}

/// The input that a result replaces, or null.
TensorId* replaced_input(Node& node, std::size_t result) {
  const auto& ports = node.op->inputs;
  const auto port = std::ranges::find(ports, node.op->results[result].name, &Port::name);
  return port == ports.end() ? nullptr : &node.inputs[port - ports.begin()];
}

std::string result_name(const Node& node, std::size_t result, const std::string& name) {
  const std::string& port = node.op->results[result].name;
  if (name.empty()) return port;
  return result == 0 ? name : name + "." + port;
}

void check_attribute(const Operator& op, const std::string& name) {
  if (contains(names_of(op.attributes), name)) return;
  throw OperandError(name, fmt::format("{} has no attribute \"{}\". {}", op.name, name,
                                       suggest(name, names_of(op.attributes))));
}

}  // namespace

TensorId GraphBuilder::add_input(TensorInfo info) {
  return program_.inputs.emplace_back(program_.add_tensor(std::move(info)));
}

void GraphBuilder::settle_dtype(const Node& node, const Port& port, TensorId id) {
  const std::optional<DType> dtype = port.dtype_in != nullptr ? port.dtype_in(node) : std::nullopt;
  if (!dtype) return;
  TensorInfo& input = program_.tensors[id];
  if (!input.dtype && std::ranges::count(program_.inputs, id) > 0) input.dtype = dtype;
  if (input.dtype == dtype || port.takes_other_dtypes) return;
  throw OperandError(port.name, fmt::format("in this format {} must be {}, and {} is {}.",
                                            port.name, name_of(*dtype), input.name,
                                            input.dtype ? name_of(*input.dtype) : "not"));
}

void GraphBuilder::read_inputs(Node& node, Step& step) {
  node.input_shapes.assign(node.inputs.size(), std::nullopt);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == no_tensor) continue;
    const Port& port = node.port(i);
    TensorInfo& input = program_.tensors[node.inputs[i]];
    node.input_shapes[i] = input.shape;
    input.full_precision |= keeps_full_precision(node, port.name);
    const bool is_whole = port.holds == Port::Holds::indices || port.holds == Port::Holds::booleans;
    if (is_whole) {
      const DType dtype = port.holds == Port::Holds::indices ? DType::i64 : DType::boolean;
      if (std::ranges::count(program_.inputs, node.inputs[i]) > 0) input.dtype = dtype;
      if (input.dtype != dtype)
        throw OperandError(port.name, fmt::format("{} must be {}, and {} is not.", port.name,
                                                  name_of(dtype), input.name));
    }
    settle_dtype(node, port, node.inputs[i]);
    if (!is_whole && port.dtype_in == nullptr && !input.is_variable() &&
        contains(names_of(node.op->results), port.name))
      throw OperandError(port.name,
                         "this is updated in place, so it must be a tensor of real numbers.");
    step.reads.push_back(node.inputs[i]);
  }
}

TensorId GraphBuilder::add_result(Node& node, std::size_t port, TensorInfo info) {
  if (element_count(info.shape) > max_elements) {
    throw OperandError("", fmt::format("the result would have shape {}, which is over the limit "
                                       "of 2^40 elements. Use smaller sizes.",
                                       shape_text(info.shape)));
  }
  const ResultPort& result = node.op->results[port];
  info.full_precision = keeps_full_precision(node, result.name);
  if (const TensorId* const replaced = replaced_input(node, port)) info.stored_like = *replaced;
  info.dtype = result.dtype_in != nullptr ? result.dtype_in(node) : result.dtype;
  if (!info.dtype && node.arithmetic && info.stored_like == no_tensor) {
    const DType own = node.arithmetic->dtype;
    info.dtype = info.full_precision ? wider(own, DType::f32) : own;
  }
  return program_.add_tensor(std::move(info));
}

const Step& GraphBuilder::add_step(Node& node, const std::string& name, const std::string& suffix) {
  Step step{Step::Kind::forward, static_cast<int>(program_.nodes.size()), {}, {}};
  read_inputs(node, step);

  const PortShapes shapes = node.op->result_shapes(node);
  node.results.assign(shapes.size(), no_tensor);
  for (std::size_t port = 0; port < shapes.size(); ++port) {
    const std::optional<Shape>& shape = shapes[port];
    if (!shape) continue;
    node.results[port] = add_result(node, port, {result_name(node, port, name) + suffix, *shape});
    step.writes.push_back(node.results[port]);
  }
  program_.nodes.push_back(node);
  return program_.steps.emplace_back(std::move(step));
}

std::vector<TensorId> GraphBuilder::add_node(Node node, const std::string& name) {
  node.position = next_position_++;
  if (node.op->is_whole != nullptr && node.op->is_whole(node))
    node.arithmetic = Arithmetic::whole();
  if (!node.op->is_optimizer) return add_step(node, name, "").writes;

  std::vector<TensorId> computed;
  const Index steps = node.attributes.integer("steps");
  for (Index step = 1; step <= steps; ++step) {
    const std::string suffix = step == steps ? "" : fmt::format(".step{}", step);
    node.iteration = step - 1;
    const std::vector<TensorId>& written = add_step(node, name, suffix).writes;
    computed.insert(computed.end(), written.begin(), written.end());
    for (std::size_t port = 0; port < node.results.size(); ++port)
      *replaced_input(node, port) = node.results[port];
  }
  return computed;
}

Program GraphBuilder::finish(std::vector<TensorId> outputs) {
  program_.outputs = std::move(outputs);
  program_.is_graph = std::exchange(next_position_, 0) > 1;
  return std::exchange(program_, {});
}

Node make_node(const Operator& op, std::vector<TensorId> inputs,
               const std::map<std::string, AttributeValue>& attributes,
               std::optional<Arithmetic> arithmetic) {
  if (inputs.size() > op.inputs.size() && (op.inputs.empty() || !op.inputs.back().takes_list))
    throw OperandError("",
                       fmt::format("{} takes {}.", op.name, counted(op.inputs.size(), "input")));
  inputs.resize(std::max(inputs.size(), op.inputs.size()), no_tensor);

  Node node{&op, {}, std::move(inputs), arithmetic};
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != no_tensor || node.port(i).optional) continue;
    throw OperandError(node.input_name(i),
                       fmt::format("{} needs its input {}.", op.name, node.input_name(i)));
  }
  for (const auto& [name, value] : attributes) check_attribute(op, name);
  for (const Attribute& attribute : op.attributes) {
    const auto given = attributes.find(attribute.name);
    if (given == attributes.end() && attribute.required)
      throw OperandError(attribute.name,
                         fmt::format("{} needs the attribute \"{}\".", op.name, attribute.name));
    node.attributes.set(attribute.name,
                        given == attributes.end() ? attribute.fallback : given->second);
  }
  return node;
}

}  // namespace consistency
