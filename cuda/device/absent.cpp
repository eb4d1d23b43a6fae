// Takes the place of device.cpp in a build without the CUDA Toolkit.
#include "cuda/device/device.hpp"

namespace consistency::cuda::device {

Availability availability() { return {false, "this program was built without nvcc"}; }

std::unique_ptr<Device> open() { throw CannotTest(availability().detail); }

}  // namespace consistency::cuda::device
