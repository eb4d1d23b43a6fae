#pragma once

#include <compare>

#include "libconsistency/core/dtype.hpp"

namespace consistency {

/// How narrow one side of a comparison is. The greater is the narrower.
struct Narrowness {
  DType of_tensor;
  DType of_context;

  auto operator<=>(const Narrowness&) const = default;
};

/// The dtype whose tolerance applies: the narrowest that had a hand in either side.
constexpr DType tolerance_dtype(Narrowness x, Narrowness y) {
  return narrower(narrower(x.of_tensor, x.of_context), narrower(y.of_tensor, y.of_context));
}

}  // namespace consistency
