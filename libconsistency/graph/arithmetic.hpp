#pragma once

#include "libconsistency/core/dtype.hpp"

namespace consistency {

/// How a kernel computes. A context has one for all its nodes, and a node may have its own. The
/// derived bounds allow for every rounding that it permits.
struct Arithmetic {
  DType dtype = DType::f32;       ///< It stores its results in this type,
  DType accumulate = DType::f32;  ///< and computes in this one, or a wider one.
  bool tf32 = false;              ///< It may round the operands of products to 11 bits.
  bool flush_subnormals = false;  ///< It may take subnormal numbers for zero.

  bool operator==(const Arithmetic&) const = default;

  /// Kernels compute in f32 at least, whatever they store.
  static constexpr Arithmetic usual_for(DType dtype) { return {dtype, wider(dtype, DType::f32)}; }
};

}  // namespace consistency
