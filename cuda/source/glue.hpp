#pragma once

#include "libconsistency/backend/backend.hpp"

namespace consistency::cuda::source {

/// C++ that includes the user's file, and makes a plug-in of the functions that the context names.
std::string glue_for(const Program& program, const Context& context, bool is_cuda);

}  // namespace consistency::cuda::source
