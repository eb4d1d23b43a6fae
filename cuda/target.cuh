#pragma once

// One kernel source builds under nvcc for the device, and as plain C++ for the simulator. Each
// build has its own namespace, or the linker would silently keep one copy of every template.
#ifdef __NVCC__
#define CONSISTENCY_CUDA_TARGET device
#define CONSISTENCY_OUT_OF_LINE __noinline__
#include "cuda/device/target.cuh"
#else
#define CONSISTENCY_CUDA_TARGET sim
#define CONSISTENCY_OUT_OF_LINE __attribute__((noinline))
#ifdef CONSISTENCY_OTHER_TARGET
#include CONSISTENCY_OTHER_TARGET
#else
#include "cuda/machine/target.hpp"
#endif
#endif

namespace consistency {
/// `gpu::launch`, `gpu::In` and so on mean this build's own.
namespace gpu = cuda::CONSISTENCY_CUDA_TARGET;
}  // namespace consistency
