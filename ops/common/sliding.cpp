#include "ops/common/sliding.hpp"

#include <fmt/format.h>

namespace consistency::ops {

Sliding::Sliding(const Node& node, const Shape& kernel, const Shape& usual_stride,
                 bool is_transposed) {
  const Shape zeros(kernel.size(), 0), ones(kernel.size(), 1);
  const Shape& data = node.shape_of_rank(0, kernel.size() + 2);
  const Shape stride = per_axis(node, "stride", usual_stride),
              padding = per_axis(node, "padding", zeros),
              dilation = per_axis(node, "dilation", ones),
              extra = per_axis(node, "output_padding", zeros);
  const bool overhangs =
      node.attributes.all().contains("ceil_mode") && node.attributes.flag("ceil_mode");
  for (std::size_t i = 0; i < kernel.size(); ++i) {
    if (data[i + 2] == 0) node.reject(0, fmt::format("axis {} must be at least 1", i + 2));
    Axis& axis = axes_.emplace_back(
        Axis{data[i + 2], data[i + 2], kernel[i], stride[i], padding[i], dilation[i]});
    if (is_transposed) {
      if (extra[i] >= std::max(axis.stride, axis.dilation))
        throw OperandError("output_padding", "it must be smaller than the stride or the dilation.");
      axis.pixels = (axis.positions - 1) * axis.stride - 2 * axis.padding + axis.span() + extra[i];
      if (axis.pixels < 1)
        throw OperandError("padding", "it takes away the whole output. Use less.");
      continue;
    }
    const Index spare =
        axis.pixels + 2 * axis.padding - axis.span() + (overhangs ? axis.stride - 1 : 0);
    const Index last = spare / axis.stride;
    axis.positions =
        overhangs && last * axis.stride >= axis.pixels + axis.padding ? last : last + 1;
    if (spare < 0 || axis.positions == 0)
      node.reject(
          0, fmt::format("with its padding, axis {} must be at least {}, the dilated kernel", i + 2,
                         axis.span()));
  }
}

Shape Sliding::sizes(Index Axis::*which) const {
  Shape shape;
  for (const Axis& axis : axes_) shape.push_back(axis.*which);
  return shape;
}

Index Sliding::pixel(Index position, Index tap) const {
  Index pixel = 0, step = 1;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const Index at = position % axis->positions * axis->stride - axis->padding +
                     tap % axis->kernel * axis->dilation;
    if (at < 0 || at >= axis->pixels) return outside;
    pixel += at * step;
    step *= axis->pixels;
    position /= axis->positions;
    tap /= axis->kernel;
  }
  return pixel;
}

Index Sliding::position(Index pixel, Index tap) const {
  Index position = 0, step = 1;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const Index along = pixel % axis->pixels + axis->padding - tap % axis->kernel * axis->dilation;
    if (along < 0 || along % axis->stride != 0 || along / axis->stride >= axis->positions)
      return outside;
    position += along / axis->stride * step;
    step *= axis->positions;
    pixel /= axis->pixels;
    tap /= axis->kernel;
  }
  return position;
}

Index Sliding::taps_inside(Index position, bool counts_padding) const {
  Index count = 1;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); position /= axis++->positions) {
    const Index start = position % axis->positions * axis->stride - axis->padding;
    const Index margin = counts_padding ? axis->padding : 0;
    count *= std::min(start + axis->kernel, axis->pixels + margin) - std::max(start, -margin);
  }
  return count;
}

std::size_t sliding_axes(const Operator& op) { return op.name.end()[-2] - '0'; }

Shape per_axis(const Node& node, const std::string& attribute, const Shape& fallback) {
  const Attributes& given = node.attributes;
  if (!given.all().contains(attribute) || !given.is_set(attribute)) return fallback;
  const std::size_t axes = sliding_axes(*node.op);
  if (axes == 2) return {given.pair(attribute).h, given.pair(attribute).w};
  const Shape& list = given.list(attribute);
  if (list.size() != 1 && list.size() != axes)
    throw OperandError(attribute,
                       axes == 1 ? "it must be one number." : "it must be one number, or three.");
  return list.size() == 1 ? Shape(axes, list.front()) : list;
}

Operator with_axes(Operator op, std::size_t axes) {
  op.name.end()[-2] = static_cast<char>('0' + axes);
  op.inputs.front().layout = axes == 1 ? "[N, C, L]" : "[N, C, D, H, W]";
  for (Attribute& attribute : op.attributes) {
    if (attribute.kind != AttributeKind::pair) continue;
    attribute.kind = AttributeKind::list;
    if (const auto* const pair = std::get_if<Pair>(&attribute.fallback))
      attribute.fallback = Shape{pair->h};
  }
  op.has_kernels = false;
  op.scratch_elements = nullptr;
  return op;
}

}  // namespace consistency::ops
