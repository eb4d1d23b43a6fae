#include "libconsistency/report/failure_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace consistency {
namespace {

/// Blank where nothing was sampled.
const char* shade_of(double error) {
  return error > 10 ? "█" : error > 1 ? "▒" : error >= 0 ? "·" : " ";
}

}  // namespace

void print_map(Page& page, const Failure& failure) {
  constexpr Index most_rows = 12;
  constexpr Index most_columns = 64;
  const ErrorMap& map = *failure.map;
  if (map.cells.size() < 2) return;

  const std::size_t rank = map.shape.size();
  const Index height = rank > 1 ? map.grid[rank - 2] : 1;
  const Index width = map.grid.back();
  Index slice = 0;
  Names place;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Index cell = failure.location[axis] / map.block[axis];
    const Index first = cell * map.block[axis];
    if (axis + 2 < rank) slice = slice * map.grid[axis] + cell;
    place.push_back(
        axis + 2 >= rank ? ":"
        : map.block[axis] == 1
            ? std::to_string(first)
            : fmt::format("{}:{}", first, std::min(first + map.block[axis], map.shape[axis])));
  }

  const Index rows = std::min(height, most_rows);
  const Index columns = std::min(width, most_columns);
  std::vector<double> worst(rows * columns, -1);
  for (Index i = 0; i < height * width; ++i) {
    double& shown = worst[i / width * rows / height * columns + i % width * columns / width];
    shown = std::max(shown, map.cells[slice * height * width + i].error);
  }

  page.line(fmt::format("  {}[{}], where · passes, ▒ fails and █ fails tenfold:", failure.tensor,
                        fmt::join(place, ", ")));
  for (Index row = 0; row < rows; ++row) {
    std::string line = "    ";
    for (const double error : std::span(worst).subspan(row * columns, columns))
      line += shade_of(error);
    page.line(line);
  }
}

}  // namespace consistency
