#pragma once

#include "libconsistency/graph/program.hpp"

namespace consistency {

/// Appends a node whose operator, attributes and inputs are set, and returns what it computes.
/// Throws OperandError where they do not fit together.
///
/// The first result is called `name`, and the others `name.PORT`. With an empty `name` each takes
/// its port's name. An optimizer becomes one node for each step, with `.stepK` after the names of
/// all but the last step's results.
std::vector<TensorId> add_forward(Program& program, Node node, const std::string& name);

}  // namespace consistency
