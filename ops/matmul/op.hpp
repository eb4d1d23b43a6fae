#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::matmul {

namespace port {
enum : int { a, b };
}

/// A batch of matrices in one tensor.
struct Factor {
  Index rows, columns;
  bool is_transposed;
  Broadcast batches;  ///< How its batches broadcast to the output's.

  constexpr Index size() const { return rows * columns; }
  constexpr Index row_stride() const { return is_transposed ? 1 : columns; }
  constexpr Index column_stride() const { return is_transposed ? rows : 1; }
  /// Where the matrix for one batch of the output begins.
  constexpr Index start(Index batch) const { return batches.source(batch) * size(); }
  constexpr Index place(Index row, Index column) const {
    return row * row_stride() + column * column_stride();
  }
};

/// The sizes of one matmul node: its two batches of matrices, and the output's shape.
struct Geometry {
  Factor a, b;
  Shape output;

  constexpr Index batches() const { return a.batches.source.count(); }
  constexpr Index rows() const { return a.rows; }
  constexpr Index depth() const { return a.columns; }
  constexpr Index columns() const { return b.columns; }
  constexpr Index output_start(Index batch) const { return batch * rows() * columns(); }
};

/// Throws OperandError where the node's shapes do not fit together.
Geometry geometry_of(const Node& node);

}  // namespace consistency::ops::matmul
