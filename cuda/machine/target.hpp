#pragma once

#include "cuda/machine/builtins.hpp"
#include "libconsistency/core/small_float.hpp"

#ifdef __x86_64__
#define CONSISTENCY_FUSING __attribute__((target("fma"), flatten))
#else
#define CONSISTENCY_FUSING
#endif

namespace consistency::cuda::sim {

using Half = F16;
using BFloat16 = BF16;

template <class Thread>
void run_plain(const void* thread) {
  (*static_cast<const Thread*>(thread))();
}

/// The whole kernel is inlined here, where the compiler may fuse multiply-adds as nvcc does.
/// Compiling the file with -mfma would leak those instructions into shared inline functions.
template <class Thread>
CONSISTENCY_FUSING void run_fused(const void* thread) {
  (*static_cast<const Thread*>(thread))();
}

/// `Kernel<<<grid, block>>>(arguments...)`. Throws KernelFault where a device would fail or hang.
template <auto Kernel, class... Arguments>
void launch(Dim3 grid, Dim3 block, Arguments... arguments) {
  const auto thread = [&] { Kernel(arguments...); };
  using Thread = decltype(thread);
  run_grid(grid, block, {fuses_multiply_add() ? run_fused<Thread> : run_plain<Thread>, &thread});
}

}  // namespace consistency::cuda::sim
