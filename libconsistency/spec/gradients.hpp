#pragma once

#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/sizes.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// What a spec asks of the backward pass, for any sizes.
struct GradientPlan {
  /// An entry of "gradients".
  struct StatedShape {
    std::string tensor;
    ShapeFormula shape;
    Place place;
  };

  std::map<TensorId, GradReq> requests;
  bool outputs_are_head_grads = false;
  std::vector<StatedShape> stated_shapes = {};
  std::map<std::string, Layout> layouts = {};
};

/// Reads "grad_req", "head_grad" and "gradients". Gives the plan, and adds to the spec the backward
/// steps and the draws that they start from.
GradientPlan read_gradients(const Json& root, Files& files, SizeReader& formulas, Sizes& sizes,
                            Spec& spec);

/// Adds the backward steps to a forward program with other sizes.
void add_gradients(const GradientPlan& plan, Sizes& sizes, Program& program);

}  // namespace consistency::spec
