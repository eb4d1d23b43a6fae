#pragma once

#include "libconsistency/eval/contraction.hpp"

// All that a screened sum keeps of its products (their count, total, squares and variances) is
// itself a matrix product. That is in f64, which no screened kernel computes in. The products' own
// roundings are left out, since some are exact. They matter in short sums alone, which do not come
// here.
namespace consistency::reference {

/// Whether it is deep and wide enough.
bool is_worth_a_blas(const Contraction<Screen>& contraction);

void run_through_blas(const Contraction<Screen>& contraction, SliceCursor& cursor);

/// For one long line of a contraction that is too thin for a BLAS. Gives how many it took.
std::size_t add_products_in_lanes(std::span<const Screen> left, std::span<const Screen> right,
                                  Sum<Screen>& sum);

}  // namespace consistency::reference
