#include "ops/interpolate/op.hpp"

namespace consistency::ops::interpolate {

Geometry::Geometry(const Node& node)
    : images(node, 0),
      output(node.attributes.pair("size")),
      is_nearest(node.attributes.choice("mode") == "nearest"),
      align_corners(node.attributes.flag("align_corners")) {
  if (is_nearest && align_corners)
    throw OperandError("align_corners", R"(it applies only to "mode": "bilinear".)");
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "interpolate",
      .summary = "Resizes images.",
      .inputs = {{"data", "[N, C, H, W]"}},
      .attributes = {Attribute::pair("size", {}, "the new height and width").needed().at_least(1),
                     Attribute::choice("mode", {"nearest", "bilinear"}, "the interpolation"),
                     Attribute::flag("align_corners", false,
                                     "the corner pixels' centres stay put, not their edges")},
      .result_shapes =
          [](const Node& node) {
            const Geometry g(node);
            return PortShapes{Shape{g.images.count, g.images.channels, g.output.h, g.output.w}};
          },
      .example_attributes = R"({"size": [11, 5], "mode": "bilinear"})",
      .example_inputs = R"({"data": [2, 3, 6, 7]})",
  });
}

}  // namespace consistency::ops::interpolate
