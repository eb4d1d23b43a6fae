#include "ops/deform_conv2d/op.hpp"

#include "ops/common/sliding.hpp"

namespace consistency::ops::deform_conv2d {
namespace {

PortShapes result_shapes(const Node& node) {
  const Geometry g(node);
  return {Shape{g.images.count, g.filters, g.output.h, g.output.w}};
}

/// One image, unfolded into columns.
double column_elements(const Node& node) {
  const Geometry g(node);
  return static_cast<double>(g.groups * g.depth()) * static_cast<double>(g.positions());
}

}  // namespace

Geometry::Geometry(const Node& node)
    : images(node, port::data),
      stride(node.attributes.pair("stride")),
      padding(node.attributes.pair("padding")),
      dilation(node.attributes.pair("dilation")),
      clamps(node.attributes.choice("border") == "clamp") {
  const Shape& weight = node.shape_of_rank(port::weight, 4);
  if (images.channels == 0) node.reject(port::data, "it needs at least one channel");
  if (element_count(weight) == 0) node.reject(port::weight, "none of its sizes may be 0");
  filters = weight[0];
  kernel = {weight[2], weight[3]};
  groups = images.channels / weight[1];
  if (images.channels % weight[1] != 0 || filters % groups != 0) {
    node.require_shape(port::weight, {filters, images.channels, kernel.h, kernel.w},
                       "[filters, C / groups, kh, kw], where groups divides both C and filters");
  }

  output = Sliding(node, {kernel.h, kernel.w}, {1, 1}).pair(&Sliding::Axis::positions);

  const Shape& offset = node.shape(port::offset);
  offset_groups = offset.size() == 4 ? offset[1] / (2 * taps()) : 1;
  if (offset_groups == 0 || images.channels % offset_groups != 0) offset_groups = 1;
  node.require_shape(
      port::offset, {images.count, 2 * offset_groups * taps(), output.h, output.w},
      "[N, 2 * offset_groups * kh * kw, out_h, out_w], where offset_groups divides C");
  node.require_shape(port::mask, {images.count, offset_groups * taps(), output.h, output.w},
                     "[N, offset_groups * kh * kw, out_h, out_w]");
  node.require_shape(port::bias, {filters}, "one value for each filter");
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "deform_conv2d",
      .summary = "Convolution whose taps move by learnt offsets. The shapes give the groups.",
      .inputs = {{"data", "[N, C, H, W]"},
                 {.name = "offset",
                  .layout = "[N, 2 * offset_groups * kh * kw, out_h, out_w]",
                  .lattice = [](const Node& /*node*/) { return Lattice{{1}}; }},
                 {"weight", "[filters, C / groups, kh, kw]"},
                 {.name = "bias", .layout = "[filters]", .optional = true},
                 {.name = "mask",
                  .layout = "[N, offset_groups * kh * kw, out_h, out_w]",
                  .optional = true}},
      .attributes = {Attribute::pair("stride", 1, "step between output positions").at_least(1),
                     Attribute::pair("padding", 0, "zeros on each side").at_least(0),
                     Attribute::pair("dilation", 1, "step between taps").at_least(1),
                     Attribute::choice("border", {"zeros", "clamp"},
                                       "zeros is torchvision's rule; clamp is MXNet's: 0 outside "
                                       "[0, H) x [0, W), and flat from the last pixel on")},
      .result_shapes = result_shapes,
      .factors = {port::data, port::weight},
      .example_attributes = R"({"stride": 1, "padding": 1})",
      .example_inputs =
          R"({"data": [2, 4, 7, 6], "offset": [2, 18, 7, 6], "weight": [3, 4, 3, 3], "bias": [3]})",
      .scratch_elements = column_elements,
  });
}

}  // namespace consistency::ops::deform_conv2d
