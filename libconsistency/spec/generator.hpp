#pragma once

#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// From "rng": the generator, and the order of the draws.
void read_generator(const Json& root, Spec& spec);

Seed read_seed(const Json& value, const Generator& generator);

}  // namespace consistency::spec
