#pragma once

#include "libconsistency/core/tensor.hpp"

namespace consistency {

/// How an input lies in memory, for the kernels that take strides.
enum class Layout {
  contiguous,
  transposed,  ///< Its last two axes are swapped.
  strided,     ///< Each element has a gap after it.
  padded,      ///< Each row has a gap after it.
  misaligned,  ///< It starts one element past an aligned address.
};

/// In elements.
struct Placement {
  Shape strides;
  Index offset;
  Index span;  ///< Of all the memory that it lies in.
};

Placement placement_of(const Shape& shape, Layout layout);

/// That memory, as a flat tensor. The gaps are NaN, so that reading one shows.
SharedTensor laid_out(const Tensor& tensor, DType dtype, const Placement& placement);

}  // namespace consistency
