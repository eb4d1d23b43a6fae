#pragma once

#include <map>

#include "libconsistency/graph/program.hpp"

namespace consistency {

/// What a context promises about its arithmetic.
struct Precision {
  DType dtype = DType::f32;
  DType accumulate = DType::f32;  ///< It computes in this type, or a wider one.
  bool tf32 = false;              ///< It may round the operands of products to 11 bits.
  bool flush_subnormals = false;  ///< It may take subnormal numbers for zero.
  std::map<std::string, DType> input_dtypes = {};

  bool operator==(const Precision&) const = default;

  static Precision usual_for(DType dtype) { return {dtype, wider(dtype, DType::f32)}; }
};

/// "f32", or with what is unusual about it: "f16 accumulate=f16 weight=f32".
std::string name_of(const Precision& precision);

/// The type in which a context stores each tensor of the program.
std::vector<DType> storage_dtypes(const Program& program, const Precision& precision);

}  // namespace consistency
