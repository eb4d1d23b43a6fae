#pragma once

#include "libconsistency/graph/operator.hpp"
#include "libconsistency/spec/sizes.hpp"

namespace consistency::spec {

/// Every attribute of `op`, from the "attrs" of `owner` or by default.
Attributes read_attributes(const Json& owner, const Operator& op, Sizes& sizes);

}  // namespace consistency::spec
