#pragma once

#include <string>

namespace consistency::cuda::checks {

/// "softmax.cu:41": the user's line that made the call which returns to `code`.
std::string source_line(const void* code);

}  // namespace consistency::cuda::checks
