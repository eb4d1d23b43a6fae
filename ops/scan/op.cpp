#include "ops/common/axes.hpp"

namespace consistency::ops::scan {

void add_to(Operators& operators) {
  operators.push_back({
      .name = "cumsum",
      .summary = "The running sum along one axis.",
      .inputs = {{"data", "any shape"}},
      .attributes = {Attribute::integer("dim", -1, "the axis")},
      .result_shapes =
          [](const Node& node) {
            axis_of(node, "dim");
            return PortShapes{node.shape(0)};
          },
      .example_inputs = R"({"data": [3, 1031]})",
  });
}

}  // namespace consistency::ops::scan
