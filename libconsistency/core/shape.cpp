#include "libconsistency/core/shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace consistency {

Index element_count(const Shape& shape) {
  Index count = 1;
  for (const Index size : shape) {
    if (__builtin_mul_overflow(count, size, &count) || count > max_elements)
      count = max_elements + 1;
  }
  return count;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape unravel(Index offset, const Shape& shape) {
  Shape location(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    location[axis] = offset % shape[axis];
    offset /= shape[axis];
  }
  return location;
}

std::string shape_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string location_text(const Shape& location) {
  return fmt::format("({}{})", fmt::join(location, ", "), location.size() == 1 ? "," : "");
}

}  // namespace consistency
