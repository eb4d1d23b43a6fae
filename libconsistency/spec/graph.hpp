#pragma once

#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/graph_plan.hpp"

namespace consistency::spec {

/// Reads "inputs", "op" or "graph", and "outputs". Gives the plan, and sets the spec's forward
/// program and its inputs' draws for these `sizes`.
GraphPlan read_graph(const Json& root, const NodeChecks& checks, const Catalogue& catalogue,
                     Files& files, SizeReader& formulas, Sizes& sizes, Spec& spec);

}  // namespace consistency::spec
