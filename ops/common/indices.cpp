#include "ops/common/indices.hpp"

#include <fmt/format.h>

#include <cmath>

namespace consistency::ops {

std::string index_problem(const std::string& name, const Tensor& indices, Index count,
                          std::optional<Index> ignored) {
  for (Index i = 0; i < indices.size(); ++i) {
    const double value = indices.at(i);
    if (value >= 0 && value < static_cast<double>(count) && value == std::floor(value)) continue;
    if (ignored && value == static_cast<double>(*ignored)) continue;
    return fmt::format(
        "{} at {} is {}, but {}{}.", name, location_text(unravel(i, indices.shape())), value,
        count == 0 ? "there is nothing to pick from"
                   : fmt::format("it must be a whole number from 0 to {}", count - 1),
        ignored ? fmt::format(", or ignore_index, {}", *ignored) : "");
  }
  return "";
}

}  // namespace consistency::ops
