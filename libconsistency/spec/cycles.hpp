#pragma once

#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// For an `operand` of the node at `position` that no earlier node gives. Fails if that node or a
/// later one does, and says whether the graph has a cycle or is only out of order.
void reject_later_output(const Json& graph, std::size_t position, const Json& operand);

}  // namespace consistency::spec
