#include <fmt/format.h>

#include <utility>

#include "libconsistency/graph/builder.hpp"
#include "libconsistency/spec/attributes.hpp"
#include "libconsistency/spec/tracer.hpp"

namespace consistency::spec {
namespace {

const Operator& constant_operator() {
  static const Operator op{.name = "constant", .has_kernels = false};
  return op;
}

DType dtype_in(const Json& entry) {
  const Json& name = entry.require("dtype", "");
  const std::optional<DType> dtype = parse_dtype(name.as_text());
  if (!dtype) name.expected("a dtype");
  return *dtype;
}

/// Builds the program of one trace. A trace numbers its tensors, and a node may see one in any
/// shape that has as many elements.
class TraceReader {
 public:
  TraceReader(const Trace& trace, const Program& call, const Precision& precision,
              const Operators& operators)
      : trace_(trace), precision_(precision), operators_(operators), program_(call) {
    for (std::size_t id = 0; const DType dtype : storage_dtypes(call, precision))
      program_.tensors[id++].dtype = dtype;
    program_.nodes.clear();
    program_.steps.clear();
    program_.custom = nullptr;
    program_.reference = nullptr;
    program_.has_traces = false;
    program_.is_graph = program_.is_traced = true;
  }

  Program read() {
    const Json& graph = trace_.graph;
    match_inputs(graph.require("inputs", ""));
    match_results(graph.require("results", ""));
    const std::span<const Json> nodes = graph.require("nodes", "").as_list();
    const Index forward_nodes = graph.require("forward_nodes", "").as_integer(0, std::ssize(nodes));
    for (const Json& node : program_.input_grads.empty() ? nodes.first(forward_nodes) : nodes)
      add(node);
    if (!awaited_.empty())
      graph.fail(fmt::format("no node gives {}.", program_.tensors[awaited_.begin()->second].name));
    return std::move(program_);
  }

 private:
  TensorId gradient_among(const std::vector<TensorId>& ids, TensorId of) const {
    const auto found =
        std::ranges::find(ids, of, [&](TensorId id) { return program_.tensors[id].gradient_of; });
    return found == ids.end() ? no_tensor : *found;
  }
  void await(const Json& number, TensorId id) {
    if (!awaited_.emplace(number.as_integer(), id).second)
      number.fail("this tensor is given twice.");
  }

  void match_inputs(const Json& inputs) {
    for (std::size_t i = 0; const TensorId id : program_.inputs) {
      const Json& input = inputs.as_list().at(i++);
      known_[input.require("tensor", "").as_integer()] = id;
      if (const TensorId gradient = gradient_among(program_.input_grads, id); gradient != no_tensor)
        await(input.require("gradient",
                            R"(It was traced without one, so set its "grad_req" to "null".)"),
              gradient);
    }
  }

  void match_results(const Json& results) {
    if (results.as_list().size() != program_.outputs.size())
      results.fail("the reference's results differ from one dtype to another.");
    for (std::size_t r = 0; const TensorId id : program_.outputs) {
      const Json& result = results.items[r++];
      await(result.require("tensor", ""), id);
      const Json* const head = result.find("head");
      if (head == nullptr) continue;
      if (!program_.head_grads.empty()) {
        if (const TensorId drawn = gradient_among(program_.head_grads, id); drawn != no_tensor)
          known_[head->as_integer()] = drawn;
      } else {
        own_heads_[id] = head->as_integer();
      }
    }
  }

  TensorId lookup(const Json& number, const Shape& shape) const {
    const auto found = known_.find(number.as_integer());
    if (found == known_.end()) number.fail("no earlier node gives this tensor.");
    require_size(number, found->second, shape);
    return found->second;
  }

  void require_size(const Json& number, TensorId id, const Shape& shape) const {
    if (element_count(program_.tensors[id].shape) != element_count(shape))
      number.fail(
          fmt::format("{} cannot have shape {}.", program_.tensors[id].name, shape_text(shape)));
  }

  /// The tensor that a node writes: one of the call's, or else a new one.
  TensorId define(const Json& entry, const Shape& shape, const Node& node) {
    const Json& number = entry.require("tensor", "");
    if (known_.contains(number.as_integer())) number.fail("an earlier node gives this tensor too.");
    if (!limit_passed_by(shape).empty())
      number.fail("this tensor is over the limit of " + limit_passed_by(shape) + ".");
    const auto awaited = awaited_.extract(number.as_integer());
    const TensorId initial = awaited ? initial_of(awaited.mapped()) : no_tensor;
    const TensorId id = awaited && initial == no_tensor
                            ? awaited.mapped()
                            : program_.add_tensor({node.source.what, shape, dtype_in(entry)});
    if (awaited) require_size(number, awaited.mapped(), shape);
    if (initial != no_tensor)
      joins_.push_back({Step::Kind::join, node.position, {initial, id}, {awaited.mapped()}});
    if (const auto head = own_heads_.find(id); head != own_heads_.end()) known_[head->second] = id;
    return known_[number.as_integer()] = id;
  }

  TensorId initial_of(TensorId gradient) const {
    const TensorId of = program_.tensors[gradient].gradient_of;
    return of == no_tensor ? no_tensor : gradient_among(program_.initial_grads, of);
  }

  void add(const Json& entry) {
    const bool is_constant = entry.require("op", "").as_text() == constant_operator().name;
    Node node = is_constant ? constant_node(entry) : operator_node(entry);
    node.position = static_cast<int>(program_.nodes.size());
    node.source = {entry.require("what", "").as_text(), entry.require("where", "").as_text()};
    node.gives_codes = entry.find("gives_codes") != nullptr;
    Step step{Step::Kind::forward, node.position, {}, {}};
    std::ranges::copy_if(node.inputs, std::back_inserter(step.reads),
                         [](TensorId id) { return id != no_tensor; });
    try {
      const PortShapes shapes = is_constant ? PortShapes{entry.require("shape", "").as_shape()}
                                            : node.op->result_shapes(node);
      entry.find("incoming") == nullptr ? add_results(entry, shapes, node, step)
                                        : add_gradients(entry, shapes, node, step);
    } catch (const OperandError& error) {
      throw BadInput(fmt::format("{} at {} has no definition here, as {}", node.source.what,
                                 node.source.where, error.what()));
    }
    program_.nodes.push_back(std::move(node));
    program_.steps.push_back(std::move(step));
    std::ranges::move(std::exchange(joins_, {}), std::back_inserter(program_.steps));
  }

  Node constant_node(const Json& entry) const {
    Node node{&constant_operator(), {}, {}};
    node.arithmetic = arithmetic_in(entry);
    if (const Json* const error = entry.find("error")) node.constant.error = error->as_real();
    if (const Json* const value = entry.find("value")) {
      node.constant.values = share(Tensor(DType::f64, {}, std::array{value->as_element()}));
      return node;
    }
    const Json& name = entry.require("values", "");
    const auto found = trace_.constants.find(name.as_text());
    if (found == trace_.constants.end() || found->second->size() == 0)
      name.expected("one of the constants");
    node.constant.values = found->second;
    return node;
  }

  Node operator_node(const Json& entry) const {
    const Json& name = *entry.find("op");
    const auto op = std::ranges::find(operators_, name.literal, &Operator::name);
    if (op == operators_.end() || op->is_optimizer) name.expected("an operator of this version");
    SizeReader formulas;
    const NamedSizes none;
    Sizes sizes(none, Sizes::Chooser::largest());
    std::map<std::string, AttributeValue> attributes;
    for (const auto& [key, formula] : read_attributes(entry, *op, formulas))
      attributes[key] = formula.value(sizes);

    std::vector<TensorId> inputs;
    PortShapes shapes;
    for (const Json& input : entry.require("inputs", "").as_list()) {
      shapes.push_back(input.is(Json::Kind::null)
                           ? std::nullopt
                           : std::optional(input.require("shape", "").as_shape()));
      const std::optional<Shape>& shape = shapes.back();
      inputs.push_back(shape ? lookup(input.require("tensor", ""), *shape) : no_tensor);
    }
    Node node = make_node(*op, std::move(inputs), attributes, arithmetic_in(entry));
    shapes.resize(node.inputs.size());
    node.input_shapes = std::move(shapes);
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      if (node.port(input).holds == Port::Holds::indices &&
          program_.tensors[node.inputs[input]].is_variable())
        name.fail(fmt::format("its {} must be integers.", node.input_name(input)));
    }
    return node;
  }

  /// The kernel is held to its context's arithmetic, even where the reference computes more
  /// precisely. A node has its own only where the reference is less precise than that.
  std::optional<Arithmetic> arithmetic_in(const Json& entry) const {
    const DType dtype = dtype_in(entry);
    if (!is_float(dtype)) return Arithmetic::whole();
    if (entry.find("rounds_each_step") != nullptr) return Arithmetic{dtype, dtype};
    if (entry.find("stores_partial_sums") != nullptr) {
      Arithmetic own = Arithmetic::usual_for(dtype);
      own.freedoms.add(Freedom::narrow_partial_sums);
      return own;
    }
    return is_narrower(dtype, precision_.dtype) ? std::optional(Arithmetic::usual_for(dtype))
                                                : std::nullopt;
  }

  void add_results(const Json& entry, const PortShapes& shapes, Node& node, Step& step) {
    const std::vector<Json>& results = entry.require("results", "").as_list();
    node.results.assign(shapes.size(), no_tensor);
    for (std::size_t port = 0; port < shapes.size(); ++port) {
      const std::optional<Shape>& shape = shapes[port];
      if (!shape) continue;
      node.results[port] = port < results.size()
                               ? define(results[port], *shape, node)
                               : program_.add_tensor({node.source.what, *shape, DType::f32});
      step.writes.push_back(node.results[port]);
    }
  }

  /// The node stands for its operator's own backward pass.
  void add_gradients(const Json& entry, const PortShapes& shapes, Node& node, Step& step) {
    if (!node.op->results.front().differentiable || node.inputs.empty())
      entry.fail("this operator has no gradient.");
    step.kind = Step::Kind::backward;
    node.results.assign(shapes.size(), no_tensor);
    if (node.op->picks_indices)
      node.results.back() = lookup(entry.require("indices", ""), shapes.back().value());
    step.result_grads.assign(shapes.size(), no_tensor);
    step.reads.push_back(step.result_grads.front() =
                             lookup(*entry.find("incoming"), shapes.front().value()));

    const std::vector<Json>& gradients = entry.require("gradients", "").as_list();
    step.input_grads.resize(node.inputs.size());
    for (std::size_t port = 0; port < std::min(gradients.size(), node.inputs.size()); ++port) {
      if (gradients[port].is(Json::Kind::null)) continue;
      if (!node.has(static_cast<int>(port)) || !node.port(port).differentiable)
        gradients[port].fail("this input has no gradient.");
      step.input_grads[port] = {define(gradients[port], node.shape(static_cast<int>(port)), node),
                                GradReq::write};
      step.writes.push_back(step.input_grads[port].tensor);
    }
  }

  const Trace& trace_;
  const Precision& precision_;
  const Operators& operators_;
  Program program_;
  std::map<Index, TensorId> known_;
  std::map<Index, TensorId>
      awaited_;  ///< The call's results and gradients that no node has written yet.
  std::map<TensorId, Index> own_heads_;  ///< For `head_grad: output`.
  std::vector<Step> joins_;              ///< For `grad_req: add`, to follow the node in hand.
};

}  // namespace

Program traced_program(const Trace& trace, const Program& call, const Precision& precision,
                       const Operators& operators) {
  return TraceReader(trace, call, precision, operators).read();
}

}  // namespace consistency::spec
