#include "libconsistency/spec/graph_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/spec/stated_dtypes.hpp"
#include "libconsistency/spec/tracer.hpp"

namespace consistency::spec {

void GraphAssembler::catch_up() {
  while (inputs_added_ < plan_.inputs.size()) add_input(plan_.inputs[inputs_added_++]);
  while (nodes_added_ < plan_.nodes.size()) add_node(plan_.nodes[nodes_added_++]);
}

void GraphAssembler::finish(Spec& spec) {
  catch_up();
  std::vector<TensorId> outputs = plan_.outputs.empty() ? last_results_ : chosen_outputs();
  if (plan_.is_graph) reject_unused(outputs);
  for (const Draw& draw : draws_) {
    if (awaiting_operator_.contains(draw.tensor) &&
        std::holds_alternative<Boxes>(draw.distribution)) {
      draw.place.fail(
          R"("boxes" needs an operator that takes boxes, as roi_align's rois. Choose another "dist".)");
    }
  }
  spec.program = builder_.finish(std::move(outputs));
  spec.program.is_graph = plan_.is_graph;
  spec.program.custom = custom_;
  spec.draws = std::move(draws_);
}

void GraphAssembler::add_input(const InputPlan& input) {
  const TensorId id =
      add_source({.name = input.name.text,
                  .shape = sizes_.shape(input.shape),
                  .dtype = input.dtype,
                  .layout = input.layout},
                 input.distribution.value_or(usual_distribution(input.dtype.value_or(DType::f32))),
                 input.name.place);
  declare(id, input.name.place);
  draws_.back().special = input.special;
  if (!input.distribution || std::holds_alternative<Boxes>(*input.distribution))
    awaiting_operator_.insert(id);
}

void GraphAssembler::add_node(const NodePlan& plan) {
  const Operator& op = operator_of(plan);
  std::map<std::string, AttributeValue> attributes;
  for (const auto& [name, formula] : plan.attributes) attributes[name] = formula.value(sizes_);
  std::vector<TensorId> inputs;
  for (const std::optional<Mention>& operand : plan.inputs)
    inputs.push_back(operand ? resolve(*operand, op.inputs[inputs.size()]) : no_tensor);

  const Program& program = builder_.program();
  const std::size_t first = program.nodes.size();
  Node node = make_node(op, std::move(inputs), attributes, plan.arithmetic);
  try {
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      const TensorId id = node.inputs[input];
      if (id != no_tensor) settle_codes(node, input);
      node.input_shapes.push_back(id == no_tensor ? std::nullopt
                                                  : std::optional(program.tensors[id].shape));
    }
    for (const NodeCheck& check : plan.checks) check(node, sizes_);
    if (plan_.custom && plan_.custom->tracer) settle_custom_results(node);
    last_results_ = builder_.add_node(node, plan.output.text);
    adopt_port_defaults(program.nodes[first]);
  } catch (const OperandError& error) {
    place_to_blame(plan, node, error.operand()).fail(error.what());
  }

  if (!plan_.is_graph) return;
  for (const TensorId id : last_results_) declare(id, plan.output.place);
  if (program.nodes.size() > limits::nodes) {
    plan.place.fail(fmt::format("a graph has at most {} nodes, counting each step of an optimizer.",
                                limits::nodes));
  }
}

TensorId GraphAssembler::add_source(TensorInfo info, Distribution distribution,
                                    const Place& place) {
  const TensorId id = builder_.add_input(std::move(info));
  draws_.push_back({id, std::move(distribution), place});
  return id;
}

void GraphAssembler::declare(TensorId id, const Place& place) {
  const std::string& name = builder_.program().tensors[id].name;
  if (name.ends_with(".grad"))
    place.fail(R"(names that end in ".grad" are kept for gradients. Choose another.)");
  if (!by_name_.emplace(name, id).second)
    place.fail(fmt::format("there is already a tensor \"{}\". Choose another name.", name));
}

TensorId GraphAssembler::lookup(const Mention& name) const {
  if (const auto found = by_name_.find(name.text); found != by_name_.end()) return found->second;
  Names known;
  for (const auto& [declared, id] : by_name_) known.push_back(declared);
  name.place.fail(fmt::format("\"{}\" is neither an input nor the output of an earlier node. {}",
                              name.text, suggest(name.text, known)));
}

TensorId GraphAssembler::resolve(const Mention& operand, const Port& port) {
  if (operand.number) {
    return add_source({.name = operand.text, .shape = {}, .dtype = DType::f64, .literal = true},
                      Constant{*operand.number}, operand.place);
  }
  const TensorId id = lookup(operand);
  const bool is_index = builder_.program().tensors[id].dtype == DType::i64;
  if (port.value_problem != nullptr && draw_of(id) == nullptr && !is_index) {
    operand.place.fail(fmt::format(
        R"({} cannot be computed by a node, since its values are checked before the run. Give it in "inputs".)",
        port.name));
  }
  return id;
}

const Operator& GraphAssembler::operator_of(const NodePlan& plan) {
  if (!plan_.custom) return *plan.op;
  PortShapes shapes;
  for (const ShapeFormula& shape : plan_.custom->result_shapes)
    shapes.emplace_back(sizes_.shape(shape));
  custom_ = std::make_shared<Operator>(*plan.op);
  custom_->result_shapes = [shapes](const Node& /*node*/) { return shapes; };
  return *custom_;
}

void GraphAssembler::settle_custom_results(const Node& node) {
  GraphBuilder guess = builder_;
  PortShapes shapes = custom_->result_shapes(node);
  plan_.custom->tracer->settle_results(guess.finish(guess.add_node(node, "")), *custom_, shapes);
  custom_->result_shapes = [shapes](const Node& /*node*/) { return shapes; };
}

/// Where an error about `operand` should point: a drawn input's own entry, or else the place where
/// the node names the input or attribute.
const Place& GraphAssembler::place_to_blame(const NodePlan& plan, const Node& node,
                                            const std::string& operand) {
  for (std::size_t port = 0; port < plan.inputs.size(); ++port) {
    const std::optional<Mention>& mention = plan.inputs[port];
    if (!mention || node.port(port).name != operand) continue;
    const Draw* const draw = draw_of(node.inputs[port]);
    return draw != nullptr ? draw->place : mention->place;
  }
  const auto attribute = plan.attributes.find(operand);
  return attribute != plan.attributes.end() ? attribute->second.place() : plan.op_place;
}

/// Refuses codes at a port that takes none. Where a file held them as bytes, it decodes those,
/// which may change the input's shape.
void GraphAssembler::settle_codes(const Node& node, std::size_t input) {
  const Port& port = node.port(input);
  const TensorId id = node.inputs[input];
  const std::optional<DType> own = builder_.program().tensors[id].dtype;
  const std::optional<DType> of_port =
      port.dtype_in != nullptr ? port.dtype_in(node) : std::nullopt;
  const bool is_usual = !own || can_compute_in(*own) || own == DType::i64 ||
                        own == DType::boolean ||
                        (is_fp8(*own) && port.holds == Port::Holds::reals_or_fp8);
  if (!is_usual && !of_port && !plan_.custom)
    throw OperandError(port.name,
                       fmt::format("{}'s {} cannot be {}. Put a dequantize node before it.",
                                   node.op->name, port.name, name_of(*own)));
  Draw* const draw = draw_of(id);
  auto* const given = draw != nullptr ? std::get_if<Given>(&draw->distribution) : nullptr;
  if (given == nullptr) return;
  given->tensor = decoded(given->tensor, own ? own : of_port, draw->place);
  builder_.set_shape(id, given->tensor->shape());
}

/// A port may say what to draw for an input that has only a shape, and where `--edges` should aim.
void GraphAssembler::adopt_port_defaults(const Node& node) {
  for (std::size_t input = 0; input < node.inputs.size(); ++input) {
    const Port& port = node.port(input);
    Draw* const draw = draw_of(node.inputs[input]);
    if (draw == nullptr) continue;
    if (port.lattice != nullptr) draw->lattice = port.lattice(node);
    if (port.natural_distribution == nullptr || !awaiting_operator_.contains(draw->tensor))
      continue;
    Distribution natural = port.natural_distribution(node);
    if (std::holds_alternative<Boxes>(draw->distribution) &&
        !std::holds_alternative<Boxes>(natural))
      continue;
    draw->distribution = std::move(natural);
    awaiting_operator_.erase(draw->tensor);
  }
}

std::vector<TensorId> GraphAssembler::chosen_outputs() const {
  std::vector<TensorId> outputs;
  for (const Mention& name : plan_.outputs) {
    const TensorId id = lookup(name);
    if (std::ranges::count(builder_.program().inputs, id) > 0)
      name.place.fail("this is an input, so no context computes it. Name a node's output.");
    if (std::ranges::count(outputs, id) > 0) name.place.fail("this is listed twice. Keep one.");
    outputs.push_back(id);
  }
  return outputs;
}

/// A node or input that leads to no output would seem to be tested, but would not be.
void GraphAssembler::reject_unused(const std::vector<TensorId>& outputs) const {
  const std::vector<Node>& nodes = builder_.program().nodes;
  std::set<TensorId> used(outputs.begin(), outputs.end());
  const auto is_used = [&](TensorId id) { return id != no_tensor && used.contains(id); };
  std::set<int> used_positions;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::any_of(node->results, is_used)) used_positions.insert(node->position);
    if (!used_positions.contains(node->position)) {
      plan_.nodes[node->position].place.fail(
          R"(nothing uses this node's result. List it in "outputs", or remove the node.)");
    }
    used.insert(node->inputs.begin(), node->inputs.end());
  }
  for (const Draw& draw : draws_) {
    if (!is_used(draw.tensor)) draw.place.fail("no node uses this input. Use it, or remove it.");
  }
}

/// Null for a computed tensor.
Draw* GraphAssembler::draw_of(TensorId id) {
  const auto found = std::ranges::find(draws_, id, &Draw::tensor);
  return found == draws_.end() ? nullptr : &*found;
}

}  // namespace consistency::spec
