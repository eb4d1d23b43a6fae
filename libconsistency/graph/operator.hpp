#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/tensor.hpp"
#include "libconsistency/graph/attributes.hpp"
#include "libconsistency/random/distribution.hpp"

namespace consistency {

struct Node;

/// One shape for each port, and none where the port is unused.
using PortShapes = std::vector<std::optional<Shape>>;

/// An input of an operator. Code names a port by its place in the operator's list.
struct Port {
  std::string name;
  std::string layout;  ///< Its axes, for people: "[N, C, H, W]".
  bool optional = false;
  bool differentiable = true;
  /// What to draw when the spec gives only a shape; standard normal if unset.
  Distribution (*natural_distribution)(const Node&) = nullptr;
  /// Throws OperandError for values that no kernel could use, such as an index out of range.
  void (*check_values)(const Node&, const Tensor&) = nullptr;
};

/// An operator's signature. Its reference and its kernels are registered under its name.
struct Operator {
  std::string name;
  std::string summary;
  std::vector<Port> inputs;
  Names results = {"output"};
  std::vector<Attribute> attributes = {};
  /// Checks the node's inputs and attributes, throwing OperandError, and gives its results' shapes.
  PortShapes (*result_shapes)(const Node&) = nullptr;
  /// An optimizer runs `steps` times, each result replacing the input of the same name.
  bool is_optimizer = false;
  /// Whether the input or result of this name is kept in f32 under a narrower context.
  bool (*keeps_full_precision)(const Node&, const std::string& port) = nullptr;
  /// The JSON of a typical use, for `init`.
  std::string example_attributes = "{}";
  std::string example_inputs;
};

/// An input or attribute that does not suit its operator. The spec reader adds the place.
class OperandError : public BadInput {
 public:
  OperandError(std::string operand, const std::string& message)
      : BadInput(message), operand_(std::move(operand)) {}

  const std::string& operand() const { return operand_; }

 private:
  std::string operand_;
};

/// A deque, because nodes point at their operators.
using Operators = std::deque<Operator>;

}  // namespace consistency
