#pragma once

#include "cuda/ptx/warp.hpp"

namespace consistency::cuda::ptx {

/// A function that the driver provides, called by one lane.
using Builtin = Bits (*)(Warp& warp, unsigned lane, std::span<const Bits> arguments);

/// Null if there is none of that name and so many arguments.
Builtin find_builtin(std::string_view name, std::size_t arguments);

}  // namespace consistency::cuda::ptx
