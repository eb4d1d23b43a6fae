#pragma once

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/backend/device.hpp"

namespace consistency::cuda::device {

/// Whether there is a device and which, or why not. Asks the driver once.
Availability availability();

std::unique_ptr<Device> open();

}  // namespace consistency::cuda::device
