#pragma once

#include "libconsistency/backend/backend.hpp"

namespace consistency::cuda::source {

/// The user's .cu or .cpp file, compiled on demand.
std::unique_ptr<Backend> backend(const Backend& reference);

}  // namespace consistency::cuda::source
