#pragma once

#include <limits>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/graph/node.hpp"

namespace consistency::ops::unary {

/// The attributes of all the unary operators. Each reads only its own.
struct Settings {
  static constexpr double none = std::numeric_limits<double>::infinity();

  bool approximate = false;
  double min = -none;
  double max = none;
  DType dtype = DType::f64;  ///< For a cast to "storage" the store itself rounds.

  explicit Settings(const Node& node) {
    const Attributes& given = node.attributes;
    if (node.op->name == "gelu") approximate = given.choice("approximate") == "tanh";
    if (node.op->name == "clamp") {
      min = given.real_or("min", -none);
      max = given.real_or("max", none);
    }
    if (node.op->name != "cast") return;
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
