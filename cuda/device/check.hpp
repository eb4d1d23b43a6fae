#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace consistency::cuda::device {

/// Throws KernelFault where a kernel is to blame for `status`, and CannotTest where the machine is.
void check(cudaError_t status, std::string_view action);

/// Checks the launch that was just made of `kernel`.
void check_launch(const void* kernel);

}  // namespace consistency::cuda::device
