#pragma once

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/backend/device.hpp"

namespace consistency::cuda::sim {

/// Always available; says whether multiply-adds are fused.
Availability availability();

std::unique_ptr<Device> open();

}  // namespace consistency::cuda::sim
