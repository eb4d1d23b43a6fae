#include "ops/linear/op.hpp"

namespace consistency::ops::linear {
namespace {

PortShapes result_shapes(const Node& node) {
  const Geometry g(node);
  Shape shape = node.shape(port::data);
  shape.back() = g.out;
  return {shape};
}

}  // namespace

Geometry::Geometry(const Node& node) {
  const Shape& data = node.shape(port::data);
  if (data.empty()) node.reject(port::data, "it needs at least one axis: [..., in]");
  rows = element_count({data.begin(), data.end() - 1});
  in = data.back();
  out = node.shape_of_rank(port::weight, 2)[0];
  node.require_shape(port::weight, {out, in}, "[out, in], where in is the data's last size");
  node.require_shape(port::bias, {out}, "one value for each row of the weight");
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "linear",
      .summary = "The data times the transposed weight, plus the bias.",
      .inputs = {{.name = "data", .layout = "[..., in]", .holds = Port::Holds::reals_or_fp8},
                 {.name = "weight", .layout = "[out, in]", .holds = Port::Holds::reals_or_fp8},
                 {.name = "bias", .layout = "[out]", .optional = true}},
      .result_shapes = result_shapes,
      .factors = {port::data, port::weight},
      .example_inputs = R"({"data": [5, 33], "weight": [17, 33], "bias": [17]})",
  });
}

}  // namespace consistency::ops::linear
