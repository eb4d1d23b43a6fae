#pragma once

#include "libconsistency/backend/kernel.hpp"

namespace consistency::ops::descent {

// The results are the weight and then the states, in the order of the inputs.
namespace port {
enum : int { weight, grad, momentum_buffer, exp_avg = momentum_buffer, exp_avg_sq, max_exp_avg_sq };
}

namespace result {
enum : int { weight, momentum_buffer, exp_avg = momentum_buffer, exp_avg_sq, max_exp_avg_sq };
}

/// The settings that SGD and Adam share.
struct Common {
  Index size;
  double lr, weight_decay;
  bool maximize;

  explicit Common(const Node& node)
      : size(element_count(node.shape(port::weight))),
        lr(node.attributes.real("lr")),
        weight_decay(node.attributes.real("weight_decay")),
        maximize(node.attributes.flag("maximize")) {}
};

struct Sgd : Common {
  double momentum, dampening;
  bool nesterov;
  bool has_buffer;  ///< Without one, the momentum starts as the gradient itself.

  explicit Sgd(const Node& node)
      : Common(node),
        momentum(node.attributes.real("momentum")),
        dampening(node.attributes.real("dampening")),
        nesterov(node.attributes.flag("nesterov")),
        has_buffer(node.has(port::momentum_buffer)) {}
};

struct Adam : Common {
  double beta1, beta2, eps;
  bool amsgrad, decoupled;
  Index step;  ///< From 1.

  explicit Adam(const Node& node)
      : Common(node),
        beta1(node.attributes.real_pair("betas")[0]),
        beta2(node.attributes.real_pair("betas")[1]),
        eps(node.attributes.real("eps")),
        amsgrad(node.attributes.flag("amsgrad")),
        decoupled(node.attributes.flag("decoupled_weight_decay")),
        step(node.attributes.integer("step") + node.iteration + 1) {}
};

}  // namespace consistency::ops::descent
