#pragma once

#include "libconsistency/spec/inputs.hpp"

namespace consistency::spec {

/// The operator of a spec with `"op": "custom"`, made from its inputs, "attrs" and "outputs".
std::shared_ptr<Operator> read_custom_operator(const Json& root, const Program& program,
                                               Sizes& sizes);

}  // namespace consistency::spec
