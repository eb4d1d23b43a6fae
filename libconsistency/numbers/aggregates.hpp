#pragma once

#include "libconsistency/core/shape.hpp"
#include "libconsistency/numbers/partial_sums.hpp"

// Each number type specialises these.
namespace consistency::reference {

/// A sum whose order a kernel is free to choose: `+=` and `total()`, and for a
/// scatter `update_atomically` and `allow_atomic_flush()`.
/// A scan passes the same PartialSums to each `total`, which then looks only at the new terms.
template <class N>
class Sum;

/// The elements of an intermediate tensor, as the next node gets them: `set` and `at`.
template <class N>
class Column;

}  // namespace consistency::reference
