#include "libconsistency/spec/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "libconsistency/io/json_edits.hpp"
#include "libconsistency/spec/inputs.hpp"
#include "libconsistency/spec/stated_dtypes.hpp"
#include "libconsistency/spec/tracer.hpp"

namespace consistency::spec {
namespace {

bool is_custom(const Json& root) {
  const Json* const op = root.find("op");
  return op != nullptr && op->is(Json::Kind::text) && op->literal == "custom";
}

Mention mention_of(const Json& name) { return {name.as_text(), name.place}; }

/// Null where an optional one is left out.
const Json* find_operand(const Json& operands, const Port& port, const Operator& op) {
  if (port.optional) return operands.find(port.name);
  return &operands.require(port.name,
                           fmt::format("{} needs it, with shape {}.", op.name, port.layout));
}

/// Reads a GraphPlan, and assembles each part as soon as it is read, so that the first mistake in
/// the file is the one that is reported.
class GraphReader {
 public:
  GraphReader(const NodeChecks& checks, const Catalogue& catalogue, SizeReader& formulas,
              Sizes& sizes)
      : checks_(checks), catalogue_(catalogue), formulas_(formulas), assembler_(plan_, sizes) {}

  void read_inputs(const Json& root, Files& files, bool takes_indices) {
    for (const Json& entry : root.find("inputs")->members()) {
      if (entry.is(Json::Kind::null)) continue;
      Input input =
          read_input(without(entry, takes_indices ? Names{"dtype", "indices"} : Names{"dtype"}),
                     files, formulas_);
      std::optional<DType> dtype = stated_dtype(root, entry.key);
      if (auto* const given =
              input.distribution ? std::get_if<Given>(&*input.distribution) : nullptr) {
        const std::optional<DType> of_a_context = stated_dtype(root, entry.key, /*any_byte=*/true);
        if (given->tensor->dtype() == DType::raw && of_a_context)
          given->tensor = decoded(given->tensor, of_a_context, entry.place);
      }
      if (input.is_boolean()) dtype = DType::boolean;
      const Json* const indices = entry.option("indices");
      if (indices != nullptr && indices->as_flag()) dtype = DType::i64;
      plan_.inputs.push_back({{entry.key, entry.place},
                              std::move(input.shape),
                              std::move(input.distribution),
                              dtype,
                              read_layout(entry),
                              read_special(entry)});
      assembler_.catch_up();
    }
  }

  void read_single_operator(const Spec& spec, const Json& inputs, Files& files) {
    const Json& root = *spec.source;
    if (is_custom(root)) {
      CustomPlan custom = read_custom_operator(root, plan_.inputs, formulas_);
      custom.tracer = Tracer::of(spec, catalogue_, files);
      plan_.custom = std::make_shared<CustomPlan>(std::move(custom));
    }
    NodePlan node = start_node(root);
    inputs.allow_only(names_of(node.op->inputs), node.op->name + " input");
    for (const Port& port : node.op->inputs) {
      const Json* const given = find_operand(inputs, port, *node.op);
      node.inputs.push_back(given == nullptr ? std::nullopt
                                             : std::optional(Mention{port.name, given->place}));
    }
    plan_.nodes.push_back(std::move(node));
  }

  void read_nodes(const Json& graph) {
    if (graph.as_list().empty()) graph.fail("a graph needs at least one node. Add one.");
    plan_.is_graph = true;
    for (const Json& entry : graph.items) {
      entry.allow_only({"op", "attrs", "inputs", "dtype", "output"});
      NodePlan node = start_node(entry);
      const Json& operands =
          entry.require("inputs", "Name the tensor for each of the operator's inputs.");
      operands.allow_only(names_of(node.op->inputs), node.op->name + " input");
      for (const Port& port : node.op->inputs)
        node.inputs.push_back(read_operand(graph, find_operand(operands, port, *node.op)));
      const Json& output = entry.require("output", "Give the result a name.");
      if (output.as_text().empty()) output.expected("a name");
      node.output = mention_of(output);
      if (const Json* const dtype = entry.find("dtype")) {
        node.arithmetic = parse_dtype(dtype->as_text()) == DType::i64
                              ? Arithmetic::whole()
                              : Arithmetic::usual_for(read_dtype(dtype->literal, *dtype));
      }
      plan_.nodes.push_back(std::move(node));
      assembler_.catch_up();
    }
  }

  void read_outputs(const Json& outputs) {
    if (outputs.as_list().empty())
      outputs.fail("with no outputs nothing would be compared. Name at least one.");
    for (const Json& name : outputs.items) plan_.outputs.push_back(mention_of(name));
  }

  GraphPlan finish(Spec& spec) {
    assembler_.finish(spec);
    return std::move(plan_);
  }

 private:
  NodePlan start_node(const Json& entry) const {
    const Json& name = entry.require(
        "op", R"(Name an operator, or give a "graph". `consistency-check ops` lists them.)");
    const Operator& op = plan_.custom ? plan_.custom->op
                                      : catalogue_.require_operator(name.as_choice(
                                            names_of(catalogue_.operators), "operator"));
    return {.op = &op,
            .op_place = name.place,
            .place = entry.place,
            .attributes = read_attributes(entry, op, formulas_),
            .checks = checks_.at(plan_.nodes.size())};
  }

  std::optional<Mention> read_operand(const Json& graph, const Json* operand) const {
    if (operand == nullptr) return {};
    if (operand->is(Json::Kind::number))
      return Mention{operand->literal, operand->place, operand->number};
    if (!assembler_.knows(operand->as_text()))
      reject_later_output(graph, plan_.nodes.size(), *operand);
    return mention_of(*operand);
  }

  const NodeChecks& checks_;
  const Catalogue& catalogue_;
  SizeReader& formulas_;
  GraphPlan plan_;
  GraphAssembler assembler_;
};

}  // namespace

GraphPlan read_graph(const Json& root, const NodeChecks& checks, const Catalogue& catalogue,
                     Files& files, SizeReader& formulas, Sizes& sizes, Spec& spec) {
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

  GraphReader reader(checks, catalogue, formulas, sizes);
  const Json& inputs =
      root.require("inputs", R"(Give each input a shape: "inputs": {"data": [2, 3]}.)");
  reader.read_inputs(root, files, graph != nullptr || is_custom(root));
  if (graph == nullptr) {
    reader.read_single_operator(spec, inputs, files);
  } else {
    reader.read_nodes(*graph);
    if (const Json* const outputs = root.find("outputs")) reader.read_outputs(*outputs);
  }
  return reader.finish(spec);
}

}  // namespace consistency::spec
