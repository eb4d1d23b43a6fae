#include "ops/roi_align/op.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace consistency::ops::roi_align {
namespace {

PortShapes result_shapes(const Node& node) {
  const Geometry g(node);
  return {Shape{g.boxes, g.images.channels, g.bins.h, g.bins.w}};
}

Distribution boxes_over_the_image(const Node& node) {
  const Geometry g(node);
  return Boxes{g.images.count, static_cast<double>(g.images.size.h) / g.scale,
               static_cast<double>(g.images.size.w) / g.scale};
}

Lattice half_pixels(const Node& node) {
  const double step = 0.5 / Geometry(node).scale;
  return {{0, step, step, step, step}};
}

std::string box_problem(const Node& node, const Tensor& rois) {
  const Geometry g(node);
  // Adaptive sampling visits every pixel of a box, so a huge one would all but hang.
  const auto reach =
      static_cast<double>(std::max({16 * g.images.size.h, 16 * g.images.size.w, Index{4096}}));
  for (Index i = 0; i < rois.size(); ++i) {
    const double value = rois.at(i);
    const auto breaks = [&](const std::string& rule) {
      return fmt::format("rois{} is {} in {}, but {}.", location_text(unravel(i, rois.shape())),
                         value, name_of(rois.dtype()), rule);
    };
    if (i % roi_length != 0) {
      if (std::abs(value) * g.scale <= reach) continue;
      return breaks(
          fmt::format("a box's corners must be within {} of the origin", reach / g.scale));
    }
    if (!(value >= 0 && value < static_cast<double>(g.images.count) &&
          value == std::floor(value))) {
      return breaks(fmt::format("a box starts with its image: a whole number from 0 to {}",
                                g.images.count - 1));
    }
  }
  return "";
}

}  // namespace

Geometry::Geometry(const Node& node)
    : images(node, port::data),
      boxes(node.shape_of_rank(port::rois, 2)[0]),
      bins(node.attributes.pair("output_size")),
      scale(node.attributes.real("spatial_scale")),
      sampling_ratio(node.attributes.integer("sampling_ratio")),
      aligned(node.attributes.flag("aligned")) {
  node.require_shape(port::rois, {boxes, roi_length}, "each row is (image, x1, y1, x2, y2)");
  if (images.count == 0 && boxes > 0) node.reject(port::data, "the boxes need at least one image");
  if (scale <= 0) throw OperandError("spatial_scale", "it must be above 0.");
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "roi_align",
      .summary = "Averages bilinear samples over the bins of each box.",
      .inputs = {{"data", "[N, C, H, W]"},
                 {.name = "rois",
                  .layout = "[boxes, 5]",
                  .differentiable = false,
                  .natural_distribution = boxes_over_the_image,
                  .value_problem = box_problem,
                  .lattice = half_pixels}},
      .attributes =
          {Attribute::pair("output_size", {}, "bins down and across").needed().at_least(1),
           Attribute::real("spatial_scale", 1, "from box coordinates to pixels"),
           Attribute::integer("sampling_ratio", -1,
                              "samples along a bin's side; 0 or less is one for each pixel")
               .at_most(1024),
           Attribute::flag("aligned", false, "shift boxes by half a pixel")},
      .result_shapes = result_shapes,
      .example_attributes = R"({"output_size": [3, 4], "spatial_scale": 0.25})",
      .example_inputs = R"({"data": [2, 3, 12, 10], "rois": [5, 5]})",
  });
}

}  // namespace consistency::ops::roi_align
