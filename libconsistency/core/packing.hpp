#pragma once

#include "libconsistency/core/tensor.hpp"

// Kernels and files hold two four-bit elements in a byte: neighbours along the last axis, with the
// earlier one in the low bits.
namespace consistency {

/// The shape of those bytes. Throws CannotTest, naming `tensor`, where the last axis is odd.
Shape packed_shape(Shape shape, std::string_view tensor);

SharedTensor packed(const Tensor& nibbles);
SharedTensor unpacked(const Tensor& bytes, DType dtype);

/// Each byte as the bits of one element of `dtype`.
SharedTensor reinterpreted(const Tensor& bytes, DType dtype);

}  // namespace consistency
