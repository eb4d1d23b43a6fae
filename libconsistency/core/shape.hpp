#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace consistency {

using Index = std::int64_t;

/// The sizes of a row-major tensor, or the coordinates of one element. Empty for a scalar.
using Shape = std::vector<Index>;

/// No tensor may be larger, which keeps every size in bytes far from overflow.
inline constexpr Index max_elements = Index{1} << 40;

/// The product of the sizes, saturating just above `max_elements`.
Index element_count(const Shape& shape);

/// Without the axes of size 1.
Shape squeezed(Shape shape);

/// The coordinates of the element at `offset`.
Shape unravel(Index offset, const Shape& shape);

/// "[2, 3]", as a spec writes a shape.
std::string shape_text(const Shape& shape);

/// "(0, 10)" or "(4,)", as NumPy writes an element's coordinates.
std::string location_text(const Shape& location);

}  // namespace consistency
