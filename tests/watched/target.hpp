#pragma once

// Takes the place of cuda/machine/target.hpp: the built-in kernels get the headers that users'
// files do.

#include <cuda_runtime.h>

#include "libconsistency/core/small_float.hpp"

namespace consistency::cuda::sim {

using Half = F16;
using BFloat16 = BF16;

template <auto Kernel, class... Arguments>
void launch(Dim3 grid, Dim3 block, Arguments... arguments) {
  user::launcher(
      __PRETTY_FUNCTION__, {__FILE__, __LINE__}, [](int) { return user::address_of(Kernel); },
      [](auto... own) { Kernel(own...); }, grid, block)(arguments...);
}

}  // namespace consistency::cuda::sim
