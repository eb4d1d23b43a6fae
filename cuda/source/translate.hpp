#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace consistency::cuda::source {

/// Turns preprocessed CUDA into C++ for the simulator, keeping every line where it is. It rewrites
/// what macros cannot: launches, __shared__ declarations, __launch_bounds__ and inline PTX.
std::string translate(std::string_view preprocessed);

/// The names, literals and single punctuation marks of preprocessed C++, as views of it. Those of
/// system headers are left out.
std::vector<std::string_view> tokens_of(std::string_view preprocessed);

bool is_name(std::string_view token);

}  // namespace consistency::cuda::source
