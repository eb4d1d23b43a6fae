#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/core/tensor_core.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::test {

/// A contraction as a GPU library would run it on one model of a tensor core.
struct TensorCoreCase {
  TensorCore core;
  std::string op;  ///< matmul, linear, conv2d or attention.
  Index depth;     ///< The length of its sums. For attention, the keys.
  Index elements;  ///< About how many the output has.
  bool is_positive;
  bool stores_f32;  ///< Otherwise the results are 16-bit.

  /// Whether there is such a spec: fp8 is only for matmul and linear, and so on.
  bool exists() const;
  /// A spec whose one context is a recording of that kernel, on the inputs of `seed`. Attention
  /// has its gradients too, up to 128 keys.
  Spec recorded(const Catalogue& catalogue, Seed seed) const;
};

}  // namespace consistency::test
