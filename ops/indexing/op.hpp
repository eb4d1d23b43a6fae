#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::indexing {

namespace port {
enum : int { data, index, src };
}

/// Each of `count()` picks names one element of a table: the data, or an embedding's weight.
struct Picks {
  int table_port;
  int index_port;
  Index table_size;
  Strided index_of;  ///< The element of the index that a pick reads.
  Strided base;      ///< Its element of the table, if that index is 0,
  Index stride;      ///< and how far each 1 more moves it.
  Strided in_src;    ///< For scatter_add.

  constexpr Index count() const { return base.count(); }
  constexpr Index place(Index pick, Index index) const { return base(pick) + index * stride; }
};

/// Throws OperandError where the node's shapes do not fit together.
Picks picks_of(const Node& node);

}  // namespace consistency::ops::indexing
