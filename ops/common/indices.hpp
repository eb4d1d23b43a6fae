#pragma once

#include "libconsistency/graph/node.hpp"

namespace consistency::ops {

/// A message for the first value that is neither `ignored` nor a whole number in [0, count). Empty
/// if all are valid.
std::string index_problem(const std::string& name, const Tensor& indices, Index count,
                          std::optional<Index> ignored = {});

/// A port of i64 indices, which are drawn from and checked against [0, `Count(node)`).
template <Index (*Count)(const Node&)>
Port index_port(const std::string& name, const std::string& layout) {
  return {.name = name,
          .layout = layout,
          .differentiable = false,
          .holds = Port::Holds::indices,
          .natural_distribution = [](const Node& node) -> Distribution {
            return Integer{0, std::max<Index>(Count(node), 1)};
          },
          .value_problem =
              [](const Node& node, const Tensor& values) {
                return index_problem("the index", values, Count(node));
              }};
}

}  // namespace consistency::ops
