#pragma once

#include "libconsistency/eval/contraction.hpp"

// A screened sum keeps only the count, total, squares and variances of its products, and each of
// those is itself a matrix product. They are computed in f64, so the BLAS's own error is far below
// that of any kernel that is screened. The products' own roundings are left out, since some are
// exact. They matter only in short sums, which are done term by term.
namespace consistency::reference {

/// Whether it is deep and wide enough.
bool is_worth_a_blas(const Contraction<Screen>& contraction);

void run_through_blas(const Contraction<Screen>& contraction, SliceTurns& turns);

/// For one long line of a contraction that is too thin for a BLAS. Gives how many it took.
std::size_t add_products_in_lanes(std::span<const Screen> left, std::span<const Screen> right,
                                  Sum<Screen>& sum);

}  // namespace consistency::reference
