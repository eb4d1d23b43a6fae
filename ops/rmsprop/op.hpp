#pragma once

#include <limits>

#include "ops/common/optimizers.hpp"

namespace consistency::ops::rmsprop {

namespace port {
enum : int { weight, grad, n, mean, delta, master_weight };
}

namespace result {
enum : int { weight, n, mean, delta, master_weight };
}

/// One step's settings, in the type that a kernel computes in.
template <class T>
struct RmsProp {
  Index size;
  T lr, alpha, momentum, eps, rescale_grad, weight_decay;
  T clip_gradient, clip_weights;  ///< Infinite where they are off.
  bool centered, eps_inside, multi_precision;

  /// `from_double` turns an attribute into a T.
  template <class Convert>
  RmsProp(const Node& node, Convert from_double) : size(element_count(node.shape(port::weight))) {
    const Attributes& given = node.attributes;
    const auto real = [&](const std::string& name) {
      return from_double(given.real_or(name, std::numeric_limits<double>::infinity()));
    };
    lr = real("lr");
    alpha = real("alpha");
    momentum = real("momentum");
    eps = real("eps");
    rescale_grad = real("rescale_grad");
    weight_decay = real("weight_decay");
    clip_gradient = real("clip_gradient");
    clip_weights = real("clip_weights");
    centered = given.flag("centered");
    eps_inside = given.choice("eps_placement") == "inside";
    multi_precision = given.flag("multi_precision");
  }

  explicit RmsProp(const Node& node)
      : RmsProp(node, [](double value) { return static_cast<T>(value); }) {}
};

}  // namespace consistency::ops::rmsprop
