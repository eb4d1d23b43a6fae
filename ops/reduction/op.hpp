#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::reduction {

/// Throws OperandError.
Split split_of(const Node& node);

/// What `var` divides by.
double degrees_of_freedom(const Node& node);

}  // namespace consistency::ops::reduction
