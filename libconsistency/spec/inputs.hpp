#pragma once

#include "libconsistency/random/distribution.hpp"
#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/sizes.hpp"

namespace consistency::spec {

/// One member of `inputs`.
struct Input {
  ShapeFormula shape;
  /// None where only a shape is given. Boxes have no extent until their operator is known.
  std::optional<Distribution> distribution;

  bool is_boolean() const;
};

Input read_input(const Json& entry, Files& files, SizeReader& sizes);

}  // namespace consistency::spec
