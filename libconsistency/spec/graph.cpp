#include "libconsistency/spec/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "libconsistency/graph/forward.hpp"
#include "libconsistency/spec/attributes.hpp"
#include "libconsistency/spec/custom.hpp"
#include "libconsistency/spec/cycles.hpp"
#include "libconsistency/spec/form.hpp"
#include "libconsistency/spec/inputs.hpp"

namespace consistency::spec {
namespace {

Layout read_layout(const Json& input) {
  const Json* const layout = input.is(Json::Kind::object) ? input.find("layout") : nullptr;
  if (layout == nullptr) return Layout::contiguous;
  const Names& names = layout_names;
  return static_cast<Layout>(std::ranges::find(names, layout->as_choice(names, "layout")) -
                             names.begin());
}

bool is_custom(const Json& root) {
  const Json* const op = root.find("op");
  return op != nullptr && op->is(Json::Kind::text) && op->literal == "custom";
}

class GraphReader {
 public:
  GraphReader(const NodeChecks& checks, const Catalogue& catalogue, Sizes& sizes, Spec& spec)
      : checks_(checks), catalogue_(catalogue), sizes_(sizes), spec_(spec) {}

  void read_inputs(const Json& inputs, Files& files, bool is_custom) {
    for (const Json& entry : inputs.members()) {
      if (entry.is(Json::Kind::null)) continue;
      Json values = entry;
      std::erase_if(values.items, [&](const Json& member) {
        return member.key == "layout" || (is_custom && member.key == "indices");
      });
      const Input input = read_input(values, files, sizes_);
      const TensorId id =
          add_source({.name = entry.key, .shape = input.shape, .layout = read_layout(entry)},
                     input.distribution.value_or(Normal{}), entry);
      declare(id, entry);
      if (input.is_boolean()) program().tensors[id].fixed_dtype = DType::boolean;
      if (!input.distribution || std::holds_alternative<Boxes>(*input.distribution))
        awaiting_operator_.insert(id);
    }
  }

  void read_single_operator(const Json& root, const Json& inputs) {
    if (is_custom(root)) program().custom = read_custom_operator(root, program(), sizes_);
    Node node = start_node(root);
    inputs.allow_only(names_of(node.op->inputs), node.op->name + " input");
    for (const Port& port : node.op->inputs) {
      node.inputs.push_back(operand(inputs, port, *node.op) != nullptr ? declared_.at(port.name)
                                                                       : no_tensor);
    }
    program().outputs = add_node(std::move(node), root, inputs, "");
  }

  void read_nodes(const Json& graph) {
    if (graph.as_list().empty()) graph.fail("a graph needs at least one node. Add one.");
    int position = 0;
    for (const Json& entry : graph.items) {
      entry.allow_only({"op", "attrs", "inputs", "output"});
      Node node = start_node(entry);
      node.position = position++;
      const Json& operands =
          entry.require("inputs", "Name the tensor for each of the operator's inputs.");
      operands.allow_only(names_of(node.op->inputs), node.op->name + " input");
      for (const Port& port : node.op->inputs) {
        const Json* const given = operand(operands, port, *node.op);
        if (given != nullptr && given->is(Json::Kind::text) && !declared_.contains(given->literal))
          reject_later_output(graph, node.position, *given);
        node.inputs.push_back(given == nullptr ? no_tensor : resolve(*given, port));
      }
      const Json& output = entry.require("output", "Give the result a name.");
      if (output.as_text().empty()) output.expected("a name");
      program().outputs = add_node(std::move(node), entry, operands, output.literal);
      for (const TensorId id : program().outputs) declare(id, output);
      if (program().nodes.size() > limits::nodes) {
        entry.fail(fmt::format("a graph has at most {} nodes, counting each step of an optimizer.",
                               limits::nodes));
      }
    }
  }

  void read_outputs(const Json& outputs) {
    if (outputs.as_list().empty())
      outputs.fail("with no outputs nothing would be compared. Name at least one.");
    program().outputs.clear();
    for (const Json& name : outputs.items) {
      const TensorId id = lookup(name);
      if (is_input(id))
        name.fail("this is an input, so no context computes it. Name a node's output.");
      if (std::ranges::count(program().outputs, id) > 0)
        name.fail("this is listed twice. Keep one.");
      program().outputs.push_back(id);
    }
  }

  /// Whatever leads to no output would look tested and not be.
  void reject_unused(const Json& graph) {
    std::set<TensorId> used(program().outputs.begin(), program().outputs.end());
    std::set<int> used_positions;
    for (auto node = program().nodes.rbegin(); node != program().nodes.rend(); ++node) {
      if (std::ranges::any_of(node->results,
                              [&](TensorId id) { return id != no_tensor && used.contains(id); })) {
        used_positions.insert(node->position);
      }
      if (!used_positions.contains(node->position)) {
        graph.items[node->position].fail(
            R"(nothing uses this node's result. List it in "outputs", or remove the node.)");
      }
      used.insert(node->inputs.begin(), node->inputs.end());
    }
    for (const Draw& draw : spec_.draws) {
      if (!used.contains(draw.tensor))
        draw.place.fail("no node uses this input. Use it, or remove it.");
    }
  }

  void reject_unplaced_boxes() const {
    for (const Draw& draw : spec_.draws) {
      if (awaiting_operator_.contains(draw.tensor) &&
          std::holds_alternative<Boxes>(draw.distribution)) {
        draw.place.fail(
            R"("boxes" needs an operator that takes boxes, as roi_align's rois. Choose another "dist".)");
      }
    }
  }

 private:
  Program& program() { return spec_.program; }
  bool is_input(TensorId id) { return std::ranges::count(program().inputs, id) > 0; }

  TensorId add_source(TensorInfo info, Distribution distribution, const Json& where) {
    const TensorId id = program().inputs.emplace_back(program().add_tensor(std::move(info)));
    spec_.draws.push_back({id, std::move(distribution), where.place});
    return id;
  }

  void declare(TensorId id, const Json& where) {
    const std::string& name = program().tensors[id].name;
    if (name.ends_with(".grad"))
      where.fail(R"(names that end in ".grad" are kept for gradients. Choose another.)");
    if (!declared_.emplace(name, id).second) {
      where.fail(fmt::format("there is already a tensor \"{}\". Choose another name.", name));
    }
  }

  TensorId lookup(const Json& name) const {
    if (const auto found = declared_.find(name.as_text()); found != declared_.end())
      return found->second;
    Names known;
    for (const auto& [declared, id] : declared_) known.push_back(declared);
    name.fail(fmt::format("\"{}\" is neither an input nor the output of an earlier node. {}",
                          name.literal, suggest(name.literal, known)));
  }

  TensorId resolve(const Json& operand, const Port& port) {
    const TensorId id = operand.is(Json::Kind::number)
                            ? add_source({.name = operand.literal,
                                          .shape = {},
                                          .literal = true,
                                          .fixed_dtype = DType::f64},
                                         Constant{operand.number}, operand)
                            : lookup(operand);
    if (port.check_values != nullptr && !is_input(id)) {
      operand.fail(fmt::format(
          R"({} cannot be computed by a node, since its values are checked before the run. Give it in "inputs".)",
          port.name));
    }
    return id;
  }

  static const Json* operand(const Json& operands, const Port& port, const Operator& op) {
    if (port.optional) return operands.find(port.name);
    return &operands.require(port.name,
                             fmt::format("{} needs it, with shape {}.", op.name, port.layout));
  }

  Node start_node(const Json& entry) const {
    const Json& name = entry.require(
        "op", R"(Name an operator, or give a "graph". `consistency-check ops` lists them.)");
    const Operator& op = spec_.program.custom ? *spec_.program.custom
                                              : catalogue_.require_operator(name.as_choice(
                                                    names_of(catalogue_.operators), "operator"));
    return {&op, read_attributes(entry, op, sizes_), {}, {}, {}};
  }

  std::vector<TensorId> add_node(Node node, const Json& entry, const Json& operands,
                                 const std::string& name) {
    const std::size_t first = program().nodes.size();
    try {
      run_checks(node);
      std::vector<TensorId> results = add_forward(program(), std::move(node), name);
      adopt_natural_distributions(program().nodes[first]);
      adopt_pixel_edges(program().nodes[first]);
      return results;
    } catch (const OperandError& error) {
      blamed(entry, operands, error.operand()).fail(error.what());
    }
  }

  void run_checks(Node& node) {
    for (const TensorId id : node.inputs)
      node.input_shapes.push_back(id == no_tensor ? std::nullopt
                                                  : std::optional(program().tensors[id].shape));
    for (const NodeCheck& check : checks_.at(node.position)) check(node, sizes_);
  }

  /// Where to mend an operand: an input's own entry, else its mention in the node.
  const Place& blamed(const Json& entry, const Json& operands, const std::string& operand) {
    if (const Json* const mention = operands.find(operand)) {
      const bool names_input = mention->is(Json::Kind::text) && is_input(lookup(*mention));
      return names_input ? draw_of(lookup(*mention)).place : mention->place;
    }
    const Json* const attributes = entry.find("attrs");
    const Json* const attribute = attributes == nullptr ? nullptr : attributes->find(operand);
    return (attribute != nullptr ? attribute : entry.find("op"))->place;
  }

  Draw& draw_of(TensorId id) { return *std::ranges::find(spec_.draws, id, &Draw::tensor); }

  void adopt_natural_distributions(const Node& node) {
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
      const auto natural = node.op->inputs[port].natural_distribution;
      if (natural == nullptr || !awaiting_operator_.contains(node.inputs[port])) continue;
      Distribution& current = draw_of(node.inputs[port]).distribution;
      if (std::holds_alternative<Boxes>(current) && !std::holds_alternative<Boxes>(natural(node)))
        continue;
      current = natural(node);
      awaiting_operator_.erase(node.inputs[port]);
    }
  }

  void adopt_pixel_edges(const Node& node) {
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
      const auto edges = node.op->inputs[port].pixel_edges;
      if (edges != nullptr && is_input(node.inputs[port]))
        draw_of(node.inputs[port]).lattice = edges(node);
    }
  }

  const NodeChecks& checks_;
  const Catalogue& catalogue_;
  Sizes& sizes_;
  Spec& spec_;
  std::map<std::string, TensorId> declared_;
  std::set<TensorId> awaiting_operator_;  ///< Inputs whose distribution their operator may choose.
};

}  // namespace

void read_graph(const Json& root, const NodeChecks& checks, const Catalogue& catalogue,
                Files& files, Sizes& sizes, Spec& spec) {
  GraphReader reader(checks, catalogue, sizes, spec);
  const Json* const graph = root.find("graph");
  for (const char* const key :
       graph != nullptr ? std::vector{"op", "attrs"} : std::vector{"outputs"}) {
    if (const Json* const stray = root.find(key);
        stray != nullptr && (graph != nullptr || !is_custom(root))) {
      stray->fail(graph != nullptr
                      ? R"(a spec with a "graph" has this in each node. Remove it here.)"
                      : R"(only a "graph" can choose its outputs. Remove this.)");
    }
  }
  const Json& inputs =
      root.require("inputs", R"(Give each input a shape: "inputs": {"data": [2, 3]}.)");
  reader.read_inputs(inputs, files, is_custom(root));
  if (graph == nullptr) {
    reader.read_single_operator(root, inputs);
  } else {
    spec.program.is_graph = true;
    reader.read_nodes(*graph);
    if (const Json* const outputs = root.find("outputs")) reader.read_outputs(*outputs);
    reader.reject_unused(*graph);
  }
  reader.reject_unplaced_boxes();
}

}  // namespace consistency::spec
