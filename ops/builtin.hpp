#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/backend/kernel.hpp"
#include "libconsistency/graph/operator.hpp"

namespace consistency::ops {

/// Every operator in this folder, and the backends that run them.
/// `add_more` may add operators that have only a reference.
Catalogue builtin_catalogue(
    const std::function<void(Operators&, reference::Definitions&)>& add_more = nullptr);

/// The kernels of `cpu`, for a backend that builds on them.
KernelTable cpu_kernels();

/// Lets specs call the operators as MXNet 1.9 does. docs/migrating.md has the table.
void add_mxnet_names(Operators& operators);

/// Adds the ready-made contexts: torch, jax, mxnet, onednn and cudnn. None loads until it is used.
void add_libraries(Catalogue& catalogue, const Backend& reference);

}  // namespace consistency::ops
