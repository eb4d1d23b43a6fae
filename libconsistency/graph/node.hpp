#pragma once

#include <string_view>

#include "libconsistency/graph/arithmetic.hpp"
#include "libconsistency/graph/operator.hpp"

namespace consistency {

/// An index into `Program::tensors`.
using TensorId = int;
inline constexpr TensorId no_tensor = -1;

/// Where a traced node comes from, for explanations: "the gradient of mul", and "ops.py:14".
struct SourceLine {
  std::string what, where;
};

/// The values of a traced constant: one for each element, or one for all. A kernel may hold each up
/// to `error` off, as it does a number that it rounds to its storage type.
struct HeldValues {
  SharedTensor values;
  double error = 0;
};

/// One use of an operator in a graph: its attributes, and the tensors at its ports. `inputs` has an
/// entry for each input port, and then the rest of the list where the last port takes one.
struct Node {
  const Operator* op = nullptr;
  Attributes attributes;
  std::vector<TensorId> inputs;
  std::optional<Arithmetic> arithmetic = {};  ///< If set, overrides the context's.

  // GraphBuilder::add_node sets the rest.
  std::vector<TensorId> results = {};
  PortShapes input_shapes = {};
  int position = 0;     ///< Its index in the spec's graph. An optimizer's steps share one.
  Index iteration = 0;  ///< Which of those steps this is, from 0.

  // Only in a traced program.
  SourceLine source = {};
  HeldValues constant = {};
  bool gives_codes = false;  ///< Its result goes on to become eight-bit integers.

  bool quantizes() const { return op->quantizes != nullptr && op->quantizes(*this); }

  /// The port of one entry of `inputs`.
  const Port& port(std::size_t input) const {
    return op->inputs[std::min(input, op->inputs.size() - 1)];
  }
  /// Its port's name, with a number for the later entries of a list: "b", "b[1]".
  std::string input_name(std::size_t input) const;

  bool has(int port) const { return input_shapes[port].has_value(); }
  const Shape& shape(int port) const { return input_shapes[port].value(); }

  /// The port's shape, or an OperandError that shows the port's layout.
  const Shape& shape_of_rank(int port, std::size_t rank) const;
  /// Where the port is in use, throws an OperandError that states the right shape and `why`.
  void require_shape(int port, const Shape& expected, std::string_view why) const;
  [[noreturn]] void reject(int port, std::string_view problem) const;
};

}  // namespace consistency
