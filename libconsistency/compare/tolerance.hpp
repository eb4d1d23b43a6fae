#pragma once

#include <map>
#include <string>

#include "libconsistency/core/dtype.hpp"

namespace consistency {

/// a may differ from b by atol + rtol * |b|.
struct Allowance {
  double rtol = 0;
  double atol = 0;
};

struct Tolerance {
  std::string name = "derived";
  std::map<DType, Allowance> fixed = {};  ///< By the narrower dtype of a pair.

  bool is_derived() const { return fixed.empty(); }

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

}  // namespace consistency
