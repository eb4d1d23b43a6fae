#pragma once

#include <utility>

#include "libconsistency/core/dtype.hpp"

namespace consistency {

/// How narrow one side of a comparison is: its tensor's dtype, then its context's. The greater is
/// the narrower.
using Narrowness = std::pair<DType, DType>;

/// The dtype whose tolerance applies: the narrowest that had a hand in either side.
constexpr DType tolerance_dtype(Narrowness x, Narrowness y) {
  return narrower(narrower(x.first, x.second), narrower(y.first, y.second));
}

}  // namespace consistency
