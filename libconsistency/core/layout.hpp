#pragma once

#include "libconsistency/core/tensor.hpp"

namespace consistency {

/// How an input or an incoming gradient lies in memory, for the kernels that take strides.
enum class Layout {
  contiguous,
  transposed,     ///< Its last two axes are swapped.
  strided,        ///< Each element has a gap after it.
  padded,         ///< Each row has a gap after it.
  misaligned,     ///< It starts one element past an aligned address.
  channels_last,  ///< Its second axis is the innermost.
  broadcast,      ///< Its first axis has a stride of 0, so every slice has the first one's values.
  permuted,       ///< The two axes before its last are swapped, as heads and tokens often are.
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

/// The values that a broadcast tensor can hold: those of `tensor`'s first slice, in every slice.
SharedTensor first_slice_repeated(const Tensor& tensor);

}  // namespace consistency
