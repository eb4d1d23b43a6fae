#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "libconsistency/explain/causes.hpp"

namespace consistency {
namespace {

/// The smallest box that holds every wrong element.
struct Extent {
  Index count = 0;
  Index first = 0;
  Shape least, most;
  bool on_border = true;  ///< All of them are on the border of the last two axes.

  Extent(const ElementSet& wrong, const Shape& shape) : least(shape), most(shape.size(), -1) {
    // It walks on from one element to the next, since millions may be wrong.
    Shape place(shape.size());
    for (Index last = 0; const Index i : wrong) {
      if (count++ == 0) first = i;
      place.back() += i - std::exchange(last, i);
      if (place.back() >= shape.back()) place = unravel(i, shape);
      bool at_edge = false;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        least[axis] = std::min(least[axis], place[axis]);
        most[axis] = std::max(most[axis], place[axis]);
        at_edge |= axis + 2 >= shape.size() && (place[axis] == 0 || place[axis] + 1 == shape[axis]);
      }
      on_border &= at_edge;
    }
  }

  /// Whether so many elements would hardly all fall in this share of a tensor by chance.
  bool is_telling(double share) const { return std::pow(share, static_cast<double>(count)) < 0.01; }
};

double share(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::string only_last(Index count, std::string_view noun) {
  if (count == 1) return fmt::format("only the last {} is wrong", noun);
  return fmt::format("only the last {} {}s are wrong", count, noun);
}

}  // namespace

std::optional<Pattern> place_pattern(const ElementSet& wrong, const ElementSet& judged,
                                     const Shape& shape) {
  if (wrong.is_empty() || wrong.count() >= judged.count()) return {};
  const Index size = element_count(shape);
  const Extent extent(wrong, shape);
  const std::size_t rank = shape.size();

  // Pick the smallest region that holds every wrong element, since it says the most.
  std::optional<Pattern> best;
  double smallest = 0.75;
  const auto consider = [&](double region, const char* name, const std::string& text) {
    // A sample is densest at the edges, so a few wrong elements there say little.
    if (!judged.is_all() && extent.count < 8) return;
    if (region >= smallest || !extent.is_telling(region)) return;
    smallest = region;
    best = {name, text};
  };
  const Index columns = shape.back() - extent.least.back();
  if (rank > 1)
    consider(share(columns, shape.back()), "last_columns", only_last(columns, "column"));
  for (std::size_t axis = 0; axis < rank && extent.count > 1; ++axis) {
    if (extent.least[axis] != extent.most[axis]) continue;
    const bool is_channel = axis == 1 && rank > 2;
    consider(share(1, shape[axis]), is_channel ? "one_channel" : "one_slice",
             is_channel
                 ? fmt::format("only channel {} is wrong", extent.least[axis])
                 : fmt::format("only index {} of axis {} is wrong", extent.least[axis], axis));
  }
  consider(share(size - extent.first, size), "last_elements",
           only_last(size - extent.first, "element"));
  if (rank > 1 && extent.on_border && shape[rank - 2] > 2 && shape.back() > 2) {
    consider(1 - share((shape[rank - 2] - 2) * (shape.back() - 2), shape[rank - 2] * shape.back()),
             "border", "only the border is wrong");
  }
  if (!best && extent.count == 1) return Pattern{"one_element", "the other elements are right"};
  return best;
}

}  // namespace consistency
