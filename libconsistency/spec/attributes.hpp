#pragma once

#include "libconsistency/graph/operator.hpp"
#include "libconsistency/spec/sizes.hpp"

namespace consistency::spec {

AttributeValue read_attribute(const Json& value, const Attribute& attribute, Sizes& sizes);

/// Every attribute of `op`, from the "attrs" of `owner` or by default.
Attributes read_attributes(const Json& owner, const Operator& op, Sizes& sizes);

}  // namespace consistency::spec
