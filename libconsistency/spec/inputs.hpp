#pragma once

#include "libconsistency/core/layout.hpp"
#include "libconsistency/random/distribution.hpp"
#include "libconsistency/random/special_values.hpp"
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

/// Reads all of `entry` but the keys of the two functions below.
Input read_input(const Json& entry, Files& files, SizeReader& sizes);
Layout read_layout(const Json& entry);
std::optional<Special> read_special(const Json& entry);

}  // namespace consistency::spec
