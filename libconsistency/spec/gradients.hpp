#pragma once

#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// From "grad_req" and "head_grad": the backward steps, and the draws that they start from.
void read_gradients(const Json& root, Files& files, Spec& spec);

}  // namespace consistency::spec
