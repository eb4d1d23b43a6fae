#pragma once

#include <utility>

#include "libconsistency/core/dtype.hpp"

namespace consistency {

/// How narrow one side of a comparison is: its tensor's dtype, then its context's. The greater is
/// the narrower.
using Narrowness = std::pair<DType, DType>;

/// Whether x is side a of a pair. Side b is the wider, and the earlier context of equals.
constexpr bool is_side_a(Narrowness x, int x_context, Narrowness y, int y_context) {
  return std::pair(x, x_context) > std::pair(y, y_context);
}

/// The dtype whose tolerance applies: the narrowest that had a hand in either side.
constexpr DType tolerance_dtype(Narrowness x, Narrowness y) {
  return narrower(narrower(x.first, x.second), narrower(y.first, y.second));
}

}  // namespace consistency
