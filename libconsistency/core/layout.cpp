#include "libconsistency/core/layout.hpp"

#include <cmath>

namespace consistency {

Placement placement_of(const Shape& shape, Layout layout) {
  const Index rank = std::ssize(shape);
  Placement placement{Shape(rank), layout == Layout::misaligned ? 1 : 0, 0};
  Index stride = layout == Layout::strided ? 2 : 1;
  for (Index step = 0; step < rank; ++step) {
    const bool is_swapped = layout == Layout::transposed && rank > 1 && step < 2;
    const Index axis = rank - 1 - (is_swapped ? 1 - step : step);
    placement.strides[axis] = stride;
    stride *= shape[axis] + (layout == Layout::padded && step == 0 ? 8 : 0);
  }
  placement.span = placement.offset + stride;
  return placement;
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
