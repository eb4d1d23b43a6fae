#include "ops/pool/op.hpp"

namespace consistency::ops::pool {
namespace {

PortShapes result_shapes(const Node& node) {
  const Geometry g(node);
  return {Shape{g.images.count, g.images.channels, g.output.h, g.output.w}};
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

}  // namespace

Geometry::Geometry(const Node& node) : images(node, 0) {
  const Attributes& given = node.attributes;
  const bool takes_maximum = node.op->has_ties;
  const Pair kernel = given.pair("kernel_size");
  windows = {kernel, given.is_set("stride") ? given.pair("stride") : kernel, given.pair("padding"),
             takes_maximum ? given.pair("dilation") : Pair{1, 1}};
  if (2 * windows.padding.h > kernel.h || 2 * windows.padding.w > kernel.w)
    throw OperandError("padding", "it must be at most half of kernel_size.");
  if ((windows.padding.h > 0 && windows.dilation.h > images.size.h) ||
      (windows.padding.w > 0 && windows.dilation.w > images.size.w))
    throw OperandError("dilation", "a window could miss the image altogether. Use less.");
  output = windows.positions_on(node, 0, given.flag("ceil_mode"));
  counts_padding = !takes_maximum && given.flag("count_include_pad");
}

void add_to(Operators& operators) {
  operators.push_back(pooling("max_pool2d",
                              "The maximum of each window. The first of a tie gets the gradient.",
                              Attribute::pair("dilation", 1, "step between taps").at_least(1)));
  operators.back().has_ties = true;
  operators.push_back(
      pooling("avg_pool2d", "The mean of each window.",
              Attribute::flag("count_include_pad", true, "the padding counts as zeros")));
}

}  // namespace consistency::ops::pool
