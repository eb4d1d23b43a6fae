#pragma once

#include "libconsistency/spec/graph_plan.hpp"

namespace consistency::spec {

/// The operator of a spec with `"op": "custom"`, made from its inputs, "attrs" and "outputs".
CustomPlan read_custom_operator(const Json& root, const std::vector<InputPlan>& inputs,
                                SizeReader& formulas);

}  // namespace consistency::spec
