#pragma once

#include <string>
#include <string_view>

namespace consistency::cuda::source {

/// Turns preprocessed CUDA into C++ for the simulator, keeping every line where it is. It rewrites
/// what macros cannot: launches, __shared__ declarations, __launch_bounds__ and inline PTX.
std::string translate(std::string_view preprocessed);

}  // namespace consistency::cuda::source
