#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::attention {

namespace port {
enum : int { query, key, value, mask };
}

/// A "row" is one query of one head of one batch, and a "column" one key of one key head.
struct Geometry {
  Index key_heads;  ///< Over all batches.
  Index group = 1;  ///< The query heads that share a key head.
  Index queries, keys;
  Index width, value_width;
  double scale;
  bool is_causal;
  Strided in_mask;  ///< From `row * keys + key`.

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Geometry(const Node& node);

  constexpr Index heads() const { return key_heads * group; }
  constexpr Index rows() const { return heads() * queries; }
  constexpr Index columns() const { return key_heads * keys; }
  /// The rows that attend to one key head.
  constexpr Index group_rows() const { return group * queries; }
  constexpr Index first_column(Index row) const { return row / group_rows() * keys; }
  constexpr bool is_future(Index row, Index key) const { return is_causal && key > row % queries; }
};

/// [..., queries, keys]
Shape scores_shape(const Node& node);

}  // namespace consistency::ops::attention
