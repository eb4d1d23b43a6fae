#include "ops/pool/op.hpp"

namespace consistency::ops::pool {
namespace {

PortShapes result_shapes(const Node& node) {
  Shape shape = windows_of(node).sizes(&Sliding::Axis::positions);
  shape.insert(shape.begin(), {node.shape(0)[0], node.shape(0)[1]});
  return {shape};
}

/// Workspace for the CPU kernels' lists of each window's pixels. The factor is 4 because an index
/// is as wide as two floats, and a vector may have twice the capacity that it needs.
double listed_pixels(const Node& node) {
  const Geometry g(node);
  return 4 * static_cast<double>(g.windows.taps()) * static_cast<double>(g.output.area());
}

Operator pooling(std::string name, std::string summary, Attribute own) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .inputs = {{"data", "[N, C, H, W]"}},
      .attributes =
          {Attribute::pair("kernel_size", {}, "of a window").needed().at_least(1).at_most(1 << 14),
           Attribute::pair("stride", {}, "step between windows; null is kernel_size").at_least(1),
           Attribute::pair("padding", 0, "on each side; at most half a window").at_least(0),
           Attribute::flag("ceil_mode", false, "keep a last window that overhangs"),
           std::move(own)},
      .result_shapes = result_shapes,
      .example_attributes = R"({"kernel_size": 3, "stride": 2, "padding": 1})",
      .example_inputs = R"({"data": [2, 3, 9, 11]})",
      .scratch_elements = listed_pixels};
}

Operator along_other_axes(const Operator& for_images, std::size_t axes) {
  Operator op = with_axes(for_images, axes);
  op.example_inputs = axes == 1 ? R"({"data": [2, 3, 29]})" : R"({"data": [2, 3, 5, 6, 7]})";
  return op;
}

}  // namespace

Sliding windows_of(const Node& node) {
  const Shape kernel = per_axis(node, "kernel_size", {});
  Sliding windows(node, kernel, kernel);
  for (const Sliding::Axis& axis : windows.axes()) {
    if (2 * axis.padding > axis.kernel)
      throw OperandError("padding", "it must be at most half of kernel_size.");
    if (axis.padding > 0 && axis.dilation > axis.pixels)
      throw OperandError("dilation", "a window could miss the image altogether. Use less.");
  }
  return windows;
}

Geometry::Geometry(const Node& node) : images(node, 0) {
  const Sliding sliding = windows_of(node);
  windows = sliding.in_two_axes();
  output = sliding.pair(&Sliding::Axis::positions);
  const bool takes_maximum = node.op->has_ties;
  counts_padding = !takes_maximum && node.attributes.flag("count_include_pad");
}

void add_to(Operators& operators) {
  operators.push_back(pooling("max_pool2d",
                              "The maximum of each window. The first of a tie gets the gradient.",
                              Attribute::pair("dilation", 1, "step between taps").at_least(1)));
  operators.back().has_ties = true;
  operators.back().commutes_with_rounding = true;
  operators.push_back(
      pooling("avg_pool2d", "The mean of each window.",
              Attribute::flag("count_include_pad", true, "the padding counts as zeros")));
  for (const Operator& for_images : {operators.end()[-2], operators.back()}) {
    for (const std::size_t axes : {1, 3}) operators.push_back(along_other_axes(for_images, axes));
  }
}

}  // namespace consistency::ops::pool
