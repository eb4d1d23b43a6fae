#pragma once

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/graph/freedom.hpp"

namespace consistency {

/// The precision in which a kernel works. A context has one for all its nodes, and a node may have
/// its own. The derived bounds allow for every rounding that this permits.
struct Arithmetic {
  DType dtype = DType::f32;       ///< The type that results are stored in.
  DType accumulate = DType::f32;  ///< It computes in this type, or a wider one.
  bool tf32 = false;              ///< It may round the operands of products to 11 bits.
  bool flush_subnormals = false;  ///< It may take subnormal numbers for zero.
  Freedoms freedoms = Freedoms::defaults();

  bool operator==(const Arithmetic&) const = default;

  /// Whether it may round to `stored` either way, and so be off by up to a whole step.
  bool rounds_stochastically_to(DType stored) const {
    return freedoms.has(Freedom::stochastic_rounding) && is_narrower(stored, accumulate);
  }

  /// Whether adding partial sums in `dtype` would round more than its accumulator does.
  bool stores_in_narrower_16_bits() const {
    return size_of(dtype) == 2 && is_narrower(dtype, accumulate);
  }
  bool has_narrow_partial_sums() const {
    return stores_in_narrower_16_bits() && freedoms.has(Freedom::narrow_partial_sums);
  }

  /// Of a node that computes with integers.
  static constexpr Arithmetic whole() { return {DType::i64, DType::f64}; }
  /// Kernels compute in f32 at least, whatever they store.
  static constexpr Arithmetic usual_for(DType dtype) { return {dtype, wider(dtype, DType::f32)}; }
};

}  // namespace consistency
