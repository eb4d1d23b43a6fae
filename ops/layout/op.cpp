#include <fmt/core.h>

#include <algorithm>

#include "libconsistency/graph/node.hpp"

namespace consistency::ops::layout {
namespace {

/// An attribute that names an axis, counting from the end where it is negative.
Index axis_of(const Node& node, const std::string& name, Index rank) {
  const Index axis = node.attributes.integer(name);
  if (axis < -rank || axis >= rank) {
    throw OperandError(
        name, fmt::format("{} is {}, but data has shape {}. Use an axis from {} to {}.", name, axis,
                          shape_text(node.shape(0)), -rank, rank - 1));
  }
  return axis < 0 ? axis + rank : axis;
}

PortShapes flattened_shape(const Node& node) {
  Shape shape = node.shape(0).empty() ? Shape{1} : node.shape(0);
  const auto first = shape.begin() + axis_of(node, "start_dim", std::ssize(shape));
  const auto last = shape.begin() + axis_of(node, "end_dim", std::ssize(shape));
  if (last < first) throw OperandError("end_dim", "end_dim must not come before start_dim.");
  *first = element_count({first, last + 1});
  shape.erase(first + 1, last + 1);
  return {shape};
}

}  // namespace

void add_to(Operators& operators) {
  operators.push_back({
      .name = "flatten",
      .summary = "Joins a run of axes into one.",
      .inputs = {{"data", "any shape"}},
      .attributes = {Attribute::integer("start_dim", 1, "the first axis joined"),
                     Attribute::integer("end_dim", -1, "the last axis joined")},
      .result_shapes = flattened_shape,
      .example_inputs = R"({"data": [2, 3, 4, 5]})",
  });
}

}  // namespace consistency::ops::layout
