#pragma once

#include "libconsistency/core/shape.hpp"

// Each number type specialises these.
namespace consistency::reference {

/// A sum whose order a kernel is free to choose: `+=`, `allow_atomic_flush()` and `total()`.
template <class N>
class Sum;

/// The elements of an intermediate tensor, as the next node gets them: `set` and `at`.
template <class N>
class Column;

}  // namespace consistency::reference
