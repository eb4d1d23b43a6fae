#pragma once

#include "libconsistency/spec/gradients.hpp"
#include "libconsistency/spec/graph_plan.hpp"

namespace consistency::spec {

/// Everything needed to rebuild a case for other sizes. A Spec that draws sizes keeps one.
struct CasePlan {
  NamedSizes named_sizes;
  GraphPlan graph;
  GradientPlan gradients;
};

/// The case with other sizes. The result has them fixed, and no plan.
Spec resize(const Spec& spec, const Sizes::Chooser& choose);

/// Throws the error again, with the sizes that were drawn, if any were.
[[noreturn]] void rethrow_with_sizes(const BadInput& error, const Sizes& sizes);

}  // namespace consistency::spec
