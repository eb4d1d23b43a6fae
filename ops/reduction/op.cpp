#include "ops/reduction/op.hpp"

#include <fmt/format.h>

namespace consistency::ops::reduction {
namespace {

std::vector<bool> reduced_axes(const Node& node) {
  const Shape& shape = node.shape(0);
  const Shape dims = node.attributes.is_set("dim") ? node.attributes.list("dim") : Shape();
  std::vector<bool> is_reduced(std::max<std::size_t>(shape.size(), 1), dims.empty());
  for (const Index dim : dims) {
    const Index axis = axis_of(shape, "dim", dim);
    if (is_reduced[axis])
      throw OperandError("dim", fmt::format("axis {} is listed twice. Keep one.", axis));
    is_reduced[axis] = true;
  }
  return is_reduced;
}

PortShapes result_shapes(const Node& node) {
  if (split_of(node).terms() == 0 && node.op->has_ties)
    node.reject(0, "a maximum needs at least one element along dim");
  const std::vector<bool> is_reduced = reduced_axes(node);
  Shape shape;
  for (std::size_t axis = 0; axis < node.shape(0).size(); ++axis) {
    if (!is_reduced[axis]) {
      shape.push_back(node.shape(0)[axis]);
    } else if (node.attributes.flag("keepdim")) {
      shape.push_back(1);
    }
  }
  return {shape};
}

}  // namespace

Split split_of(const Node& node) { return {node.shape(0), reduced_axes(node)}; }

double degrees_of_freedom(const Node& node) {
  return std::max(0.0,
                  static_cast<double>(split_of(node).terms()) - node.attributes.real("correction"));
}

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary) -> Operator& {
    return operators.emplace_back(Operator{
        .name = std::move(name),
        .summary = std::move(summary),
        .inputs = {{"data", "any shape"}},
        .attributes = {Attribute::list("dim", "one axis or a list; null is all of them"),
                       Attribute::flag("keepdim", false, "leave those axes in, with size 1")},
        .result_shapes = result_shapes,
        .example_attributes = R"({"dim": -1})",
        .example_inputs = R"({"data": [5, 1031]})",
        .scratch_elements = [](const Node& node) {
          const Split split = split_of(node);
          return static_cast<double>(split.results() > 0 ? split.terms() : 0);
        }});
  };
  add("sum", "The sum along some axes.");
  add("mean", "The mean along some axes.");
  add("var", "The variance along some axes.")
      .attributes.push_back(
          Attribute::real("correction", 1, "is taken from the count before dividing"));
  add("amax", "The maximum along some axes. Ties share the gradient evenly.").has_ties = true;
  operators.back().example_inputs = R"({"data": [33, 17]})";
  operators.back().commutes_with_rounding = true;
  Operator& least = operators.emplace_back(operators.back());
  least.name = "amin";
  least.summary = "The minimum along some axes. Ties share the gradient evenly.";
  least.has_kernels = false;
  add("logsumexp", "log(sum(exp(x))) along some axes.");
  Operator& product = add("prod", "The product along some axes.");
  product.example_inputs = R"({"data": [33, 7]})";
  product.has_kernels = false;
}

}  // namespace consistency::ops::reduction
