#pragma once

#include "libconsistency/graph/program.hpp"

namespace consistency {

/// The inputs from which a gradient can flow to some output.
std::vector<TensorId> differentiable_inputs(const Program& program);

/// Appends the backward steps for the inputs in `requests`. With `outputs_are_head_grads` each
/// output serves as its own incoming gradient; otherwise `OUTPUT.grad` becomes a source.
void add_backward(Program& program, const std::map<TensorId, GradReq>& requests,
                  bool outputs_are_head_grads = false);

}  // namespace consistency
