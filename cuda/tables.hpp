#pragma once

#include "libconsistency/backend/kernel.hpp"

// Distinct types, so that the two builds of one source register through distinct functions.
namespace consistency::cuda {
namespace device {
using Kernels = KernelsOf<struct DeviceTag>;
}  // namespace device
namespace sim {
using Kernels = KernelsOf<struct SimulatorTag>;
}  // namespace sim
}  // namespace consistency::cuda
