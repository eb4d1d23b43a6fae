#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/backend/kernel.hpp"

namespace consistency::ops {

/// Every operator in this folder, and the backends that run them.
Catalogue builtin_catalogue();

/// The kernels of `cpu`, for a backend that builds on them.
KernelTable cpu_kernels();

}  // namespace consistency::ops
