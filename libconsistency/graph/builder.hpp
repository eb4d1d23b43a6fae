#pragma once

#include <map>

#include "libconsistency/graph/program.hpp"

namespace consistency {

/// Makes a Program, one input or node at a time. The spec's reader uses one, and so can any code:
///
///   GraphBuilder graph;
///   const TensorId x = graph.add_input({"x", {4, 8}, DType::bf16});
///   const TensorId y = graph.add_node(make_node(softmax, {x}, {{"dim", Index{1}}}), "y").front();
///   Program program = graph.finish({y});
///   add_backward(program, {{x, GradReq::write}});
class GraphBuilder {
 public:
  TensorId add_input(TensorInfo info);

  /// Appends a node, and gives the tensors that it computes. Throws OperandError where its
  /// operator, attributes and inputs do not fit together.
  ///
  /// The first result is called `name`, and the others `name.PORT`. With an empty `name` each takes
  /// its port's name. An optimizer becomes one node for each step, with `.stepK` after the names of
  /// all but the last step's results.
  std::vector<TensorId> add_node(Node node, const std::string& name);

  /// For an input that no node has read yet.
  void set_shape(TensorId id, Shape shape) { program_.tensors[id].shape = std::move(shape); }

  /// What has been added so far.
  const Program& program() const { return program_; }
  /// The forward program. The builder is left empty.
  Program finish(std::vector<TensorId> outputs);

 private:
  void read_inputs(Node& node, Step& step);
  void settle_dtype(const Node& node, const Port& port, TensorId id);
  TensorId add_result(Node& node, std::size_t port, TensorInfo info);
  const Step& add_step(Node& node, const std::string& name, const std::string& suffix);

  Program program_;
  int next_position_ = 0;
};

/// A node for `add_node`, with the default of each attribute that is not given. Optional inputs at
/// the end may be left out. Throws OperandError for a missing or unknown input or attribute.
Node make_node(const Operator& op, std::vector<TensorId> inputs,
               const std::map<std::string, AttributeValue>& attributes = {},
               std::optional<Arithmetic> arithmetic = {});

}  // namespace consistency
