#pragma once

#include "libconsistency/spec/alias.hpp"
#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/sizes.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// From "inputs", "op" or "graph", and "outputs": the forward program and the inputs' draws.
void read_graph(const Json& root, const NodeChecks& checks, const Catalogue& catalogue,
                Files& files, Sizes& sizes, Spec& spec);

}  // namespace consistency::spec
