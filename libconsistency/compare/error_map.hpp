#pragma once

#include <functional>

#include "libconsistency/core/shape.hpp"

namespace consistency {

/// A picture of a tensor's errors, of bounded size. Each cell covers a block of elements, and
/// shows the worst of them.
struct ErrorMap {
  struct Cell {
    double error = -1;  ///< As a multiple of what is allowed there.
    double a = 0;
    double b = 0;
    Index element = 0;
  };

  Shape shape;
  Shape block;              ///< The elements that a cell covers, along each axis.
  Shape grid;               ///< The cells along each axis.
  std::vector<Cell> cells;  ///< Row-major.

  /// An empty map of at most `most_cells`.
  ErrorMap(Shape tensor_shape, Index most_cells);

  void add(const Cell& cell);
  ErrorMap coarsened(Index most_cells) const;

  static constexpr Index usual_cells = 1 << 14;
  static ErrorMap of(const Shape& shape, const std::function<Cell(Index)>& element);
};

}  // namespace consistency
