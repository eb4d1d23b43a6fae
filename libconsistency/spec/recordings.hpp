#pragma once

#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// Loads each `recorded` context's file, and makes sure that the spec's inputs are the ones it was
/// recorded on: a random input is taken from the file, or else drawn from NumPy's stream at the
/// spec's own seed.
void read_recordings(const Json& root, Files& files, Spec& spec);

}  // namespace consistency::spec
