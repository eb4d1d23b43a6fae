#include "libconsistency/graph/node.hpp"

namespace consistency::ops::unary {
namespace {

Operator elementwise(std::string name, std::string summary) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .inputs = {{"data", "any shape"}},
          .result_shapes = [](const Node& node) { return PortShapes{node.shape(0)}; },
          .example_inputs = R"({"data": [3, 67]})"};
}

}  // namespace

void add_to(Operators& operators) {
  operators.push_back(elementwise("relu", "max(x, 0). NaN passes through."));

  Operator& cast = operators.emplace_back(elementwise(
      "cast", "Rounds values, and gradients, to a dtype. They stay stored in the context's."));
  cast.attributes = {Attribute::choice("dtype", {"storage", "f64", "f32", "f16", "bf16"},
                                       "storage declares a rounding that a fused kernel may make")};
  cast.example_attributes = R"({"dtype": "bf16"})";
}

}  // namespace consistency::ops::unary
