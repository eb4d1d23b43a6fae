#include "ops/binary/op.hpp"

namespace consistency::ops::binary {
namespace {

Shape output_shape(const Node& node) {
  if (const std::optional<Shape> shape = broadcast_shape(node.shape(port::a), node.shape(port::b)))
    return *shape;
  node.reject(port::b, "it must broadcast with a's " + shape_text(node.shape(port::a)) +
                           ": from the last axis on, sizes are equal or one of them is 1");
}

PortShapes result_shapes(const Node& node) {
  const Geometry checked(node);
  return {output_shape(node)};
}

}  // namespace

Geometry::Geometry(const Node& node)
    : a(node.shape(port::a), output_shape(node)), b(node.shape(port::b), output_shape(node)) {}

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary) -> Operator& {
    return operators.emplace_back(
        Operator{.name = std::move(name),
                 .summary = std::move(summary),
                 .inputs = {{"a", "any shape"}, {"b", "any shape that broadcasts with a's"}},
                 .result_shapes = result_shapes,
                 .example_inputs = R"({"a": [3, 5, 33], "b": [5, 1]})"});
  };
  add("add", "a + b.");
  add("sub", "a - b.");
  add("mul", "a * b.");
  add("div", "a / b.");
  add("pow", "a to the power of b.").inputs[port::a].natural_distribution =
      [](const Node& /*node*/) -> Distribution {
    return Uniform{0.1, 4};
  };
  add("maximum", "The larger of a and b. NaN passes through.").has_ties = true;
  Operator& minimum = add("minimum", "The smaller of a and b. NaN passes through.");
  minimum.has_ties = true;
  minimum.has_kernels = false;
  add("remainder", "a - b * floor(a / b), which has the sign of b.");
}

}  // namespace consistency::ops::binary
