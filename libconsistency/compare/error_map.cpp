#include "libconsistency/compare/error_map.hpp"

namespace consistency {

// Block sizes only double, and the axes are always picked in the same order. So each cell of a map
// lies within one cell of any coarser map.
ErrorMap::ErrorMap(Shape tensor_shape, Index most_cells)
    : shape(std::move(tensor_shape)), block(shape.size(), 1), grid(shape) {
  // The last two axes are the picture, and keep their detail longest.
  const auto crowding = [&](std::size_t axis) {
    return (grid[axis] - 1) * (axis + 2 < shape.size() ? 8 : 1);
  };
  while (element_count(grid) > most_cells) {
    std::size_t axis = 0;
    for (std::size_t other = 1; other < shape.size(); ++other) {
      if (crowding(other) > crowding(axis)) axis = other;
    }
    block[axis] *= 2;
    grid[axis] = (shape[axis] + block[axis] - 1) / block[axis];
  }
  cells.resize(element_count(grid));
}

void ErrorMap::add(const Cell& cell) {
  Index place = 0;
  Index stride = 1;
  Index rest = cell.element;
  for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
    place += rest % shape[axis] / block[axis] * stride;
    stride *= grid[axis];
  }
  if (cell.error > cells[place].error) cells[place] = cell;
}

ErrorMap ErrorMap::coarsened(Index most_cells) const {
  if (std::ssize(cells) <= most_cells) return *this;
  ErrorMap map(shape, most_cells);
  for (const Cell& cell : cells) map.add(cell);
  return map;
}

ErrorMap ErrorMap::of(const Shape& shape, const std::function<Cell(Index)>& element) {
  ErrorMap map(shape, usual_cells);
  for (Index i = 0, size = element_count(shape); i < size; ++i) map.add(element(i));
  return map;
}

}  // namespace consistency
