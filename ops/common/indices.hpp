#pragma once

#include "libconsistency/graph/node.hpp"

namespace consistency::ops {

/// Empty where each value is a whole number below `count`, or `ignored`.
std::string index_problem(const std::string& name, const Tensor& indices, Index count,
                          std::optional<Index> ignored = {});

/// A port of i64 values, drawn from and checked against the `Count(node)` things that they pick
/// from.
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
