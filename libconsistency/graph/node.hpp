#pragma once

#include <string_view>

#include "libconsistency/graph/operator.hpp"

namespace consistency {

/// A tensor's place in its program's list.
using TensorId = int;
inline constexpr TensorId no_tensor = -1;

/// One use of an operator. The vectors have an entry for each of the operator's ports.
struct Node {
  const Operator* op = nullptr;
  Attributes attributes;
  std::vector<TensorId> inputs;
  std::vector<TensorId> results;
  PortShapes input_shapes;
  int position = 0;     ///< In the spec's graph. An optimizer's steps share one.
  Index iteration = 0;  ///< Which of those steps this is, from 0.

  bool has(int port) const { return input_shapes[port].has_value(); }
  const Shape& shape(int port) const { return input_shapes[port].value(); }

  /// The port's shape, or an OperandError that shows the port's layout.
  const Shape& shape_of_rank(int port, std::size_t rank) const;
  /// Where the port is in use, throws an OperandError that states the right shape and `why`.
  void require_shape(int port, const Shape& expected, std::string_view why) const;
  [[noreturn]] void reject(int port, std::string_view problem) const;
};

}  // namespace consistency
