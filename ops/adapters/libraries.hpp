#pragma once

#include "libconsistency/backend/catalogue.hpp"

namespace consistency::ops {

/// Adds the ready-made contexts: torch, jax, mxnet, onednn and cudnn. None loads until it is used.
void add_libraries(Catalogue& catalogue, const Backend& reference);

}  // namespace consistency::ops
