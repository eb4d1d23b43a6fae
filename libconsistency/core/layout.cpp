#include "libconsistency/core/layout.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace consistency {

Placement placement_of(const Shape& shape, Layout layout) {
  const Index rank = std::ssize(shape);
  std::vector<Index> inside_out(rank);
  std::iota(inside_out.rbegin(), inside_out.rend(), 0);
  if (layout == Layout::transposed && rank > 1) std::swap(inside_out[0], inside_out[1]);
  if (layout == Layout::permuted && rank > 2) std::swap(inside_out[1], inside_out[2]);
  if (layout == Layout::channels_last && rank > 2)
    std::rotate(inside_out.begin(), inside_out.end() - 2, inside_out.end() - 1);

  Placement placement{Shape(rank), layout == Layout::misaligned ? 1 : 0, 0};
  Index stride = layout == Layout::strided ? 2 : 1;
  for (const Index axis : inside_out) {
    if (layout == Layout::broadcast && axis == 0) continue;
    placement.strides[axis] = stride;
    stride *= shape[axis] + (layout == Layout::padded && axis == rank - 1 ? 8 : 0);
  }
  placement.span = placement.offset + stride;
  return placement;
}

SharedTensor first_slice_repeated(const Tensor& tensor) {
  Tensor repeated(tensor.dtype(), tensor.shape());
  const Index slices = tensor.shape().empty() ? 1 : tensor.shape().front();
  for (Index i = 0; i < tensor.size(); ++i)
    repeated.set(i, tensor.at(i % (tensor.size() / slices)));
  return share(std::move(repeated));
}

SharedTensor laid_out(const Tensor& tensor, DType dtype, const Placement& placement) {
  Tensor memory(dtype, {placement.span});
  for (Index i = 0; i < memory.size(); ++i) memory.set(i, is_float(dtype) ? NAN : 0);
  const Shape& shape = tensor.shape();
  const Index length = shape.empty() ? 1 : shape.back(),
              step = shape.empty() ? 1 : placement.strides.back();
  for (Index first = 0; first < tensor.size(); first += length) {
    Index place = placement.offset;
    for (Index axis = std::ssize(shape), rest = first; axis-- > 0; rest /= shape[axis])
      place += rest % shape[axis] * placement.strides[axis];
    for (Index i = 0; i < length; ++i) memory.set(place + i * step, tensor.at(first + i));
  }
  return share(std::move(memory));
}

}  // namespace consistency
