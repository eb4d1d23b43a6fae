#pragma once

#include "cuda/ptx/warp.hpp"

namespace consistency::cuda::ptx {

/// The bytes of a kernel's parameters, from a pointer to each.
std::vector<std::byte> pack_parameters(const Kernel& kernel, void* const* arguments);

/// Runs a whole grid, as the current work of the machine's streams. A fault goes to the watcher's
/// handlers. `site` gives the line of the launch, if one is needed.
void run_grid(Launch launch, const std::function<std::string()>& site);

}  // namespace consistency::cuda::ptx
