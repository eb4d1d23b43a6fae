#include "ops/matmul/op.hpp"

#include <fmt/format.h>

namespace consistency::ops::matmul {
namespace {

/// An operand as it enters the product. A vector is a row on the left and a column on the right.
struct Entering {
  Shape batch;
  Index rows, columns;
  bool is_vector, is_transposed;

  Entering(const Node& node, int input) {
    const std::string flag = "transpose_" + node.op->inputs[input].name;
    Shape shape = node.shape(input);
    is_vector = shape.size() == 1;
    is_transposed = node.attributes.flag(flag);
    if (shape.empty()) node.reject(input, "it needs at least one axis");
    if (is_vector && is_transposed) node.reject(input, flag + " needs at least two axes");
    if (is_vector) shape.insert(input == port::a ? shape.begin() : shape.end(), 1);
    batch = {shape.begin(), shape.end() - 2};
    rows = shape.end()[is_transposed ? -1 : -2];
    columns = shape.end()[is_transposed ? -2 : -1];
  }

  Factor in(const Shape& batches) const { return {rows, columns, is_transposed, {batch, batches}}; }
};

}  // namespace

Geometry geometry_of(const Node& node) {
  const Entering a(node, port::a);
  const Entering b(node, port::b);
  if (a.columns != b.rows) {
    Shape expected = node.shape(port::b);
    expected.end()[b.is_vector || b.is_transposed ? -1 : -2] = a.columns;
    node.require_shape(port::b, expected,
                       fmt::format("each row of a has {}", counted(a.columns, "element")));
  }
  const std::optional<Shape> batches = broadcast_shape(a.batch, b.batch);
  if (!batches)
    node.reject(port::b, "its leading axes must broadcast with a's " + shape_text(a.batch));
  Geometry g{a.in(*batches), b.in(*batches), *batches};
  if (!a.is_vector) g.output.push_back(a.rows);
  if (!b.is_vector) g.output.push_back(b.columns);
  return g;
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "matmul",
      .summary = "The matrix product. Leading axes broadcast, and either side may be a vector.",
      .inputs = {{.name = "a", .layout = "[..., M, K]", .holds = Port::Holds::reals_or_fp8},
                 {.name = "b", .layout = "[..., K, N]", .holds = Port::Holds::reals_or_fp8}},
      .attributes = {Attribute::flag("transpose_a", false, "a is stored as [..., K, M]"),
                     Attribute::flag("transpose_b", false, "b is stored as [..., N, K]")},
      .result_shapes = [](const Node& node) { return PortShapes{geometry_of(node).output}; },
      .factors = {port::a, port::b},
      .example_inputs = R"({"a": [2, 17, 65], "b": [65, 33]})",
  });
}

}  // namespace consistency::ops::matmul
