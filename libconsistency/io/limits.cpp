#include "libconsistency/io/limits.hpp"

#include <algorithm>

namespace consistency {

std::string limit_passed_by(Shape shape) {
  if (shape.size() > limits::rank) return std::to_string(limits::rank) + " axes";
  // The strides of an empty tensor must not overflow either.
  std::ranges::replace(shape, 0, 1);
  return element_count(shape) > max_elements ? "2^40 elements" : "";
}

}  // namespace consistency
