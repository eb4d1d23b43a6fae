#pragma once

#include <map>

#include "libconsistency/graph/program.hpp"

namespace consistency {

/// The precision that a context declares: its arithmetic, and any inputs that it stores in another
/// dtype. The derived bounds follow from it.
struct Precision : Arithmetic {
  std::map<std::string, DType> input_dtypes = {};

  bool operator==(const Precision&) const = default;
  static Precision usual_for(DType dtype) { return {Arithmetic::usual_for(dtype)}; }

  /// Its "allow" and "forbid" lists, where they are not empty.
  std::map<std::string, Names> unusual_freedoms() const;
};

/// "f32", or with what is unusual about it: "f16 accumulate=f16 weight=f32".
std::string name_of(const Precision& precision);

/// The type in which a context stores each tensor of the program.
std::vector<DType> storage_dtypes(const Program& program, const Precision& precision);

/// The arithmetic of `node` in a context. A node's own dtypes override the context's. TF32 and
/// flushing subnormals are allowed if either of them allows it. So are freedoms beyond the
/// defaults.
Arithmetic arithmetic_of(const Node& node, const Precision& precision);

}  // namespace consistency
