#pragma once

#include "libconsistency/eval/contraction.hpp"

namespace consistency::reference {

/// Whether it is deep and wide enough.
bool is_worth_a_blas(const ContractionSize& size);

/// For the screen's numbers. Each tile of the result is a slice.
template <class N>
void run_through_blas(const Contraction<N>& contraction, SliceTurns& turns);

}  // namespace consistency::reference
