#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/device/check.hpp"

namespace consistency::cuda::device {

using Half = __half;
using BFloat16 = __nv_bfloat16;

/// `Kernel<<<grid, block>>>(arguments...)`, checked.
template <auto Kernel, class... Arguments>
void launch(dim3 grid, dim3 block, Arguments... arguments) {
  Kernel<<<grid, block>>>(arguments...);
  check_launch(reinterpret_cast<const void*>(Kernel));
}

}  // namespace consistency::cuda::device
