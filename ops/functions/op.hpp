#pragma once

#include "libconsistency/graph/node.hpp"

// The functions of one element that have a reference alone. ops/unary has those with kernels.
namespace consistency::ops::functions {

enum class Function {
  neg,
  sin,
  cos,
  asin,
  acos,
  atan,
  erf,
  erfc,
  expm1,
  log1p,
  leaky_relu,
  elu,
  softplus,
  mish,
  hardsigmoid,
  hardswish,
  log_sigmoid,
};

Function function_of(const Node& node);

}  // namespace consistency::ops::functions
