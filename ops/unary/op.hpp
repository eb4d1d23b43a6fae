#pragma once

#include <limits>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/graph/program.hpp"

namespace consistency::ops::unary {

/// The attributes of all the unary operators. Each reads only its own.
struct Settings {
  static constexpr double none = std::numeric_limits<double>::infinity();

  bool approximate = false;
  double min = -none;
  double max = none;
  DType dtype = DType::f64;  ///< For a cast to "storage" the store itself rounds.

  bool feeds_a_sum = false;  ///< For a cast: whether a later node multiplies matrices.

  explicit Settings(const Node& node, const Program* program = nullptr) {
    const Attributes& given = node.attributes;
    if (node.op->name == "gelu") approximate = given.choice("approximate") == "tanh";
    if (node.op->name == "clamp") {
      min = given.real_or("min", -none);
      max = given.real_or("max", none);
    }
    if (node.op->name != "cast") return;
    feeds_a_sum = program != nullptr && std::ranges::any_of(program->nodes, [&](const Node& other) {
                    return other.position > node.position && !other.op->factors.empty();
                  });
    dtype = parse_dtype(given.choice("dtype")).value_or(DType::f64);
    const bool saturates = given.is_set("saturate") ? given.flag("saturate") : dtype == DType::e4m3;
    if (saturates && dtype != DType::f64) {
      max = format_of(dtype).largest();
      min = -max;
    }
  }
};

inline constexpr double gelu_cubic = 0.044715;

}  // namespace consistency::ops::unary
