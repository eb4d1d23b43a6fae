#include "libconsistency/graph/node.hpp"

#include <fmt/format.h>

namespace consistency {

std::string Node::input_name(std::size_t input) const {
  if (input < op->inputs.size()) return port(input).name;
  return fmt::format("{}[{}]", port(input).name, input + 1 - op->inputs.size());
}

const Shape& Node::shape_of_rank(int port, std::size_t rank) const {
  if (shape(port).size() != rank) {
    reject(port, fmt::format("it must have {} {}: {}", rank, rank == 1 ? "axis" : "axes",
                             this->port(port).layout));
  }
  return shape(port);
}

void Node::require_shape(int port, const Shape& expected, std::string_view why) const {
  if (has(port) && shape(port) != expected) {
    reject(port, fmt::format("it must be {}: {}", shape_text(expected), why));
  }
}

void Node::reject(int port, std::string_view problem) const {
  const std::string name = input_name(port);
  throw OperandError(name, fmt::format("{}'s {} has shape {}, but {}.", op->name, name,
                                       shape_text(shape(port)), problem));
}

}  // namespace consistency
