#pragma once

#include "libconsistency/graph/operator.hpp"

namespace consistency::ops {

/// Lets specs call the operators as MXNet 1.9 does. docs/migrating.md has the table.
void add_mxnet_names(Operators& operators);

}  // namespace consistency::ops
