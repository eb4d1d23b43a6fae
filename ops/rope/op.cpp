#include "ops/rope/op.hpp"

namespace consistency::ops::rope {

Geometry::Geometry(const Node& node)
    : base(node.attributes.real("base")), interleaved(node.attributes.flag("interleaved")) {
  const Shape& shape = node.shape_of_rank(0, 4);
  rows = shape[0] * shape[1] * shape[2];
  positions = shape[2];
  width = shape[3];
  if (width % 2 != 0) node.reject(0, "its width must be even");
  if (base <= 0) throw OperandError("base", "it must be above 0.");
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "rope",
      .summary = "Turns pair j of position p by the angle p * base^(-2j / width).",
      .inputs = {{"data", "[batch, heads, positions, width]"}},
      .attributes = {Attribute::real("base", 10000, "of the frequencies"),
                     Attribute::flag("interleaved", false,
                                     "pair j is elements 2j and 2j + 1, not j and j + width / 2")},
      .result_shapes =
          [](const Node& node) {
            const Geometry checked(node);
            return PortShapes{node.shape(0)};
          },
      .example_inputs = R"({"data": [1, 2, 33, 16]})",
  });
}

}  // namespace consistency::ops::rope
