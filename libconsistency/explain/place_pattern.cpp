#include <fmt/core.h>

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
    for (Index i = 0, size = element_count(shape); i < size; ++i) {
      if (!wrong.contains(i)) continue;
      if (count++ == 0) first = i;
      bool at_edge = false;
      Index rest = i;
      for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        const Index place = rest % shape[axis];
        least[axis] = std::min(least[axis], place);
        most[axis] = std::max(most[axis], place);
        at_edge |= axis + 2 >= shape.size() && (place == 0 || place + 1 == shape[axis]);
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

std::optional<Pattern> place_pattern(const ElementSet& wrong, const Shape& shape) {
  const Index size = element_count(shape);
  const Extent extent(wrong, shape);
  if (extent.count == 0 || extent.count == size) return {};
  const std::size_t rank = shape.size();

  // Pick the smallest region that holds every wrong element, since it says the most.
  std::optional<Pattern> best;
  double smallest = 0.75;
  const auto consider = [&](double region, const char* name, const std::string& text) {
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
