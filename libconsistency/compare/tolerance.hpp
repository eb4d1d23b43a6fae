#pragma once

#include <map>
#include <string>

#include "libconsistency/core/dtype.hpp"

namespace consistency {

/// a may differ from b by atol + rtol * |b|.
struct Allowance {
  double rtol = 0;
  double atol = 0;

  double at(double b) const { return atol + rtol * std::abs(b); }
};

/// How the results of a case are judged: against derived bounds, or against each other with a
/// fixed rtol and atol.
struct Tolerance {
  std::string name = "derived";
  std::map<DType, Allowance> fixed = {};  ///< By the narrower dtype of a pair.

  bool is_derived() const { return fixed.empty(); }
  /// Integers, booleans and codes must be equal.
  Allowance allowance_for(DType dtype) const {
    return can_compute_in(dtype) ? fixed.at(dtype) : Allowance();
  }

  /// The defaults of MXNet's check_consistency.
  static Tolerance mxnet() {
    return {"mxnet",
            {{DType::f64, {1e-5, 1e-5}},
             {DType::f32, {1e-3, 1e-3}},
             {DType::f16, {1e-1, 1e-1}},
             {DType::bf16, {1e-1, 1e-1}}}};
  }

  /// The defaults of torch.testing.assert_close.
  static Tolerance pytorch() {
    return {"pytorch",
            {{DType::f64, {1e-7, 1e-7}},
             {DType::f32, {1.3e-6, 1e-5}},
             {DType::f16, {1e-3, 1e-5}},
             {DType::bf16, {1.6e-2, 1e-5}}}};
  }
};

/// One of two tensors that are compared under a fixed tolerance.
struct PairSide {
  DType tensor_dtype;
  DType context_dtype;
  int context;
};

/// Whether `x` is side a of the pair. Side b is the wider, or of equals the earlier context.
constexpr bool is_side_a(const PairSide& x, const PairSide& y) {
  if (x.tensor_dtype != y.tensor_dtype) return is_narrower(x.tensor_dtype, y.tensor_dtype);
  if (x.context_dtype != y.context_dtype) return is_narrower(x.context_dtype, y.context_dtype);
  return x.context > y.context;
}

/// The dtype whose tolerance applies: the narrowest that either side stores or computes in.
constexpr DType tolerance_dtype(const PairSide& x, const PairSide& y) {
  if (!is_float(x.tensor_dtype)) return x.tensor_dtype;
  return narrower(narrower(x.tensor_dtype, x.context_dtype),
                  narrower(y.tensor_dtype, y.context_dtype));
}

}  // namespace consistency
