#include "ops/conv/op.hpp"

#include <fmt/format.h>

#include "ops/conv/layers.hpp"

namespace consistency::ops::conv {
namespace {

PortShapes result_shapes(const Node& node) {
  const Layers g(node);
  Shape shape =
      g.windows.sizes(g.is_transposed ? &Sliding::Axis::pixels : &Sliding::Axis::positions);
  shape.insert(shape.begin(), {g.count, g.output_channels()});
  return {shape};
}

/// One image unfolded into columns, and tables of the pixel under each tap.
double scratch_elements(const Node& node) {
  constexpr Index floats_of_tables = 6;  // Tables of indices, with room to spare.
  const Geometry g(node);
  return static_cast<double>(g.groups * g.depth()) * static_cast<double>(g.map.area()) +
         static_cast<double>(floats_of_tables * g.windows.taps()) *
             static_cast<double>(std::max(g.image.area(), g.map.area()));
}

Operator convolution(std::string name, std::string summary, std::string weight_layout) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .inputs = {{"data", "[N, C, H, W]"},
                     {"weight", std::move(weight_layout)},
                     {.name = "bias", .layout = "[out]", .optional = true}},
          .attributes = {Attribute::pair("stride", 1, "step between windows").at_least(1),
                         Attribute::pair("padding", 0, "zeros on each side").at_least(0),
                         Attribute::pair("dilation", 1, "step between taps").at_least(1),
                         Attribute::integer("groups", 1, "a divisor of C and out").at_least(1)},
          .result_shapes = result_shapes,
          .factors = {port::data, port::weight},
          .example_attributes = R"({"stride": 2, "padding": 1})",
          .example_inputs = R"({"data": [2, 5, 9, 7], "weight": [5, 5, 3, 3], "bias": [5]})",
          .scratch_elements = scratch_elements};
}

Operator along_other_axes(const Operator& for_images, std::size_t axes) {
  Operator op = with_axes(for_images, axes);
  if (op.name.starts_with("conv_transpose"))
    op.summary = fmt::format("The transpose of conv{}d.", axes);
  std::string& layout = op.inputs[port::weight].layout;
  layout.replace(layout.find("kh, kw"), 6, axes == 1 ? "k" : "kd, kh, kw");
  op.example_inputs = axes == 1
                          ? R"({"data": [2, 5, 19], "weight": [5, 5, 3], "bias": [5]})"
                          : R"({"data": [2, 3, 4, 5, 6], "weight": [3, 3, 3, 2, 3], "bias": [3]})";
  return op;
}

}  // namespace

Layers::Layers(const Node& node)
    : is_transposed(node.op->name.starts_with("conv_transpose")),
      groups(node.attributes.integer("groups")) {
  const std::size_t axes = sliding_axes(*node.op);
  const Shape& data = node.shape_of_rank(port::data, axes + 2);
  Shape weight = node.shape_of_rank(port::weight, axes + 2);
  if (element_count(weight) == 0) node.reject(port::weight, "none of its sizes may be 0");
  if (data[1] == 0 || data[1] % groups != 0)
    node.reject(port::data,
                fmt::format("its channels must be a positive multiple of groups, {}", groups));
  count = data[0];
  filters = weight[0] = is_transposed ? data[1] : (weight[0] + groups - 1) / groups * groups;
  channels = is_transposed ? weight[1] * groups : data[1];
  weight[1] = group_channels();
  node.require_shape(port::weight, weight,
                     node.op->inputs[port::weight].layout + ", where groups divides out");
  node.require_shape(port::bias, {output_channels()}, "one value for each channel of the output");
  windows = {node, {weight.begin() + 2, weight.end()}, Shape(axes, 1), is_transposed};
  taps = windows.taps();
  image_size = windows.pixels();
  map_size = windows.positions();
}

Geometry::Geometry(const Node& node) {
  const Layers layers(node);
  is_transposed = layers.is_transposed;
  windows = layers.windows.in_two_axes();
  count = layers.count;
  groups = layers.groups;
  channels = layers.channels;
  filters = layers.filters;
  image = layers.windows.pair(&Sliding::Axis::pixels);
  map = layers.windows.pair(&Sliding::Axis::positions);
}

void add_to(Operators& operators) {
  operators.push_back(
      convolution("conv2d", "Cross-correlation with zero padding.", "[out, C / groups, kh, kw]"));
  operators.push_back(
      convolution("conv_transpose2d", "The transpose of conv2d.", "[C, out / groups, kh, kw]"));
  operators.back().attributes.push_back(
      Attribute::pair("output_padding", 0, "added to the far end of each axis of the output")
          .at_least(0));
  for (const Operator& for_images : {operators.end()[-2], operators.back()}) {
    for (const std::size_t axes : {1, 3}) operators.push_back(along_other_axes(for_images, axes));
  }
}

}  // namespace consistency::ops::conv
