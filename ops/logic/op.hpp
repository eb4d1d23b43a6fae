#pragma once

#include "ops/common/axes.hpp"

// Comparisons, selection by a mask, and arithmetic on bits.
namespace consistency::ops::logic {

/// The shape that all of a node's inputs broadcast to. Throws OperandError if there is none.
Shape common_shape(const Node& node);

}  // namespace consistency::ops::logic
