#pragma once

#include <map>

#include "libconsistency/graph/program.hpp"

namespace consistency {

/// What a context promises: its arithmetic, and the inputs that it holds in other dtypes.
struct Precision : Arithmetic {
  std::map<std::string, DType> input_dtypes = {};

  bool operator==(const Precision&) const = default;
  static Precision usual_for(DType dtype) { return {Arithmetic::usual_for(dtype)}; }
};

/// "f32", or with what is unusual about it: "f16 accumulate=f16 weight=f32".
std::string name_of(const Precision& precision);

/// The type in which a context stores each tensor of the program.
std::vector<DType> storage_dtypes(const Program& program, const Precision& precision);

/// A node's own dtypes hold in every context. What the context allows besides, it allows there too.
Arithmetic arithmetic_of(const Node& node, const Precision& precision);

}  // namespace consistency
