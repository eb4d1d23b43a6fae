#pragma once

#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// From "tolerance". Fails unless it covers every pair of the spec's contexts.
void read_tolerance(const Json& root, Spec& spec);

}  // namespace consistency::spec
