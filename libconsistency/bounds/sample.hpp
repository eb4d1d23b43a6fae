#pragma once

#include "libconsistency/eval/selection.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency {

/// Which elements of large tensors a run judges, under `--sample`.
struct Sampling {
  Index count = 0;  ///< About this many of each tensor. Zero for all.
  Seed seed = 0;

  /// A grid: some positions along each axis, with both ends and the edges of tiles among them, and
  /// every element where those meet. So a contraction loads few lines. The last matrix also gives
  /// its last row and column, as far as the count allows.
  ///
  /// Where `is_dear_by_matrix`, one element costs most of what its whole matrix does, so the grid
  /// keeps to a few matrices.
  ElementSet grid(const Shape& shape, bool is_dear_by_matrix = false) const;

  /// The grid for one of a program's tensors, and each of its `values` that is NaN or infinite.
  ElementSet of(const Program& program, TensorId id, const Tensor& values) const;
};

}  // namespace consistency
