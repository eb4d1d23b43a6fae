#pragma once

#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/sizes.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// From "grad_req", "head_grad" and "gradients": the backward steps, and the draws that they start
/// from.
void read_gradients(const Json& root, Files& files, Sizes& sizes, Spec& spec);

}  // namespace consistency::spec
