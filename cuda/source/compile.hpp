#pragma once

#include "libconsistency/backend/binding.hpp"

namespace consistency::cuda::source {

bool has_flag(const Binding& binding, std::initializer_list<std::string_view> spellings);
bool flushes_subnormals(const Binding& binding);

/// Empty where there is none.
std::filesystem::path find_nvcc();
std::filesystem::path find_host_compiler();

/// Builds the glue as a plug-in for `device`: cpu, cuda or cuda-sim. Throws CannotTest with the
/// compiler's messages.
std::filesystem::path compile(const std::string& glue, const Binding& binding,
                              const std::string& device);

}  // namespace consistency::cuda::source
