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

/// Where a tensor's elements lie in a block of memory. All three are counted in elements.
struct Placement {
  Shape strides;
  Index offset;
  Index span;  ///< The size of the whole block, gaps included.
};

Placement placement_of(const Shape& shape, Layout layout);

/// The block of memory that `placement` describes, as a flat tensor. Gaps between floats hold NaN,
/// so that a kernel which reads one gives a wrong result.
SharedTensor laid_out(const Tensor& tensor, DType dtype, const Placement& placement);

}  // namespace consistency
