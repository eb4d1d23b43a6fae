#include "ops/common/axes.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace consistency::ops {
namespace {

Shape padded(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Strided some_axes(const Shape& shape, const std::vector<bool>& marks, bool wanted) {
  Shape sizes = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (marks[axis] != wanted) sizes[axis] = 1;
  }
  return {sizes, row_major_strides(shape)};
}

std::vector<bool> stretched_axes(const Shape& operand, const Shape& stretched) {
  std::vector<bool> marks;
  for (const Index size : padded(operand, stretched.size())) marks.push_back(size == 1);
  return marks;
}

Shape stretched_strides(const Shape& operand, std::size_t rank) {
  const Shape sizes = padded(operand, rank);
  Shape strides = row_major_strides(sizes);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (sizes[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace

Index axis_of(const Shape& shape, const std::string& name, Index axis) {
  const Index rank = std::max<Index>(std::ssize(shape), 1);
  if (axis < -rank || axis >= rank) {
    throw OperandError(
        name, fmt::format("{} is {}, but data has shape {}. Use an axis from {} to {}.", name, axis,
                          shape_text(shape), -rank, rank - 1));
  }
  return axis < 0 ? axis + rank : axis;
}

Index axis_of(const Node& node, const std::string& name) {
  return axis_of(node.shape(0), name, node.attributes.integer(name));
}

Lines::Lines(const Shape& shape, Index axis)
    : outer(element_count({shape.begin(), shape.begin() + axis})),
      length(shape.empty() ? 1 : shape[axis]),
      inner(shape.empty() ? 1 : element_count({shape.begin() + axis + 1, shape.end()})) {}

Strided::Strided(const Shape& sizes, const Shape& strides, Index start)
    : count_(element_count(sizes)), start_(start) {
  for (std::size_t axis = 0; count_ > 0 && axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (axes_ == 0 || strides_[axes_ - 1] != sizes[axis] * strides[axis]) {
      if (axes_ == max_axes) {
        throw OperandError(
            "", fmt::format("this needs more than {} axes that cannot be joined. Use fewer.",
                            max_axes));
      }
      sizes_[axes_++] = 1;
    }
    sizes_[axes_ - 1] *= sizes[axis];
    strides_[axes_ - 1] = strides[axis];
  }
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Split::Split(const Shape& shape, const std::vector<bool>& is_reduced)
    : kept(some_axes(shape, is_reduced, false)), reduced(some_axes(shape, is_reduced, true)) {}

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape = padded(a, std::max(a.size(), b.size()));
  const Shape other = padded(b, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) shape[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != shape[axis]) return {};
  }
  return shape;
}

Broadcast::Broadcast(const Shape& operand, const Shape& stretched)
    : source(stretched, stretched_strides(operand, stretched.size())),
      uses(stretched, stretched_axes(operand, stretched)) {}

}  // namespace consistency::ops
