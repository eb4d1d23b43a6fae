#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::indexing {

namespace port {
enum : int { data, index, src };
}

/// The element accesses of a gather or a scatter. Each of the `count()` picks names one element of
/// a table, which is the data or an embedding's weight.
struct Picks {
  int table_port;
  int index_port;
  Index table_size;
  Strided index_of;  ///< The element of the index that a pick reads.
  Strided base;      ///< The pick's element of the table, if its index is 0.
  Index stride;      ///< How far that element moves for each 1 added to the index.
  Strided in_src;    ///< For a scatter.

  constexpr Index count() const { return base.count(); }
  constexpr Index place(Index pick, Index index) const { return base(pick) + index * stride; }
};

/// Throws OperandError where the node's shapes do not fit together.
Picks picks_of(const Node& node);

/// The values that an index may have.
Index index_range(const Node& node);

/// The elements of the data that as_strided reads, or as_strided_scatter replaces. Throws
/// OperandError.
Strided view_of(const Node& node);

}  // namespace consistency::ops::indexing
