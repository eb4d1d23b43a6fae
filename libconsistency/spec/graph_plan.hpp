#pragma once

#include <set>

#include "libconsistency/graph/builder.hpp"
#include "libconsistency/spec/alias.hpp"
#include "libconsistency/spec/attributes.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

class Tracer;

/// One use of a tensor's name, or of a literal number, in a spec.
struct Mention {
  std::string text;
  Place place;
  std::optional<double> number = {};
};

struct InputPlan {
  Mention name;
  ShapeFormula shape;
  std::optional<Distribution> distribution;  ///< None where the operator is to choose.
  std::optional<DType> dtype;
  Layout layout;
  std::optional<Special> special;
};

struct NodePlan {
  const Operator* op;
  Place op_place;
  Place place;
  AttributeFormulas attributes;
  std::vector<std::optional<Mention>> inputs = {};  ///< By port.
  Mention output = {};  ///< Empty for a lone operator, whose results go by their ports.
  std::vector<NodeCheck> checks = {};
  std::optional<Arithmetic> arithmetic = {};
};

/// The operator of `"op": "custom"`, whose results are those that the spec states, or else
/// that its reference gives.
struct CustomPlan {
  Operator op;
  std::vector<ShapeFormula> result_shapes;
  std::shared_ptr<const Tracer> tracer = {};
};

/// A spec's graph as it was read, with formulas for its sizes. It is read once, and a
/// GraphAssembler makes a Program of it for any seed's sizes.
struct GraphPlan {
  std::vector<InputPlan> inputs;
  std::vector<NodePlan> nodes;
  std::vector<Mention> outputs;  ///< Empty for the results of the last node.
  std::shared_ptr<const CustomPlan> custom;
  bool is_graph = false;
};

/// Builds the forward Program of a plan for one set of sizes, with a Draw for each input. Errors
/// are BadInput, at the place in the spec that is to blame.
class GraphAssembler {
 public:
  GraphAssembler(const GraphPlan& plan, Sizes& sizes) : plan_(plan), sizes_(sizes) {}

  /// Adds the inputs and nodes that the plan has gained since the last call.
  void catch_up();
  /// Whether an input or a node so far gives this tensor.
  bool knows(const std::string& name) const { return by_name_.contains(name); }
  /// Sets the spec's program and draws.
  void finish(Spec& spec);

 private:
  void add_input(const InputPlan& input);
  void add_node(const NodePlan& plan);
  TensorId add_source(TensorInfo info, Distribution distribution, const Place& place);
  void declare(TensorId id, const Place& place);
  TensorId lookup(const Mention& name) const;
  TensorId resolve(const Mention& operand, const Port& port);
  const Operator& operator_of(const NodePlan& plan);
  void settle_custom_results(const Node& node);
  const Place& place_to_blame(const NodePlan& plan, const Node& node, const std::string& operand);
  void settle_codes(const Node& node, std::size_t input);
  void adopt_port_defaults(const Node& node);
  std::vector<TensorId> chosen_outputs() const;
  void reject_unused(const std::vector<TensorId>& outputs) const;
  Draw* draw_of(TensorId id);

  const GraphPlan& plan_;
  Sizes& sizes_;
  GraphBuilder builder_;
  std::size_t inputs_added_ = 0;
  std::size_t nodes_added_ = 0;
  std::vector<Draw> draws_;
  std::vector<TensorId> last_results_;
  std::shared_ptr<Operator> custom_;
  std::map<std::string, TensorId> by_name_;
  std::set<TensorId> awaiting_operator_;  ///< Inputs whose distribution their operator may choose.
};

}  // namespace consistency::spec
