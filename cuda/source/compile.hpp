#pragma once

#include <filesystem>

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/backend/binding.hpp"
#include "libconsistency/core/architecture.hpp"

// From a user's .cu or .cpp file to a plug-in: glue, the compiler and the cache.
namespace consistency::cuda::source {

bool flushes_subnormals(const Binding& binding);
/// Whether they make nvcc replace the math functions by its fast intrinsics.
bool uses_fast_math(const Binding& binding);

/// The context's "arch", or else the nearest to what its flags name.
Architecture simulated_arch(const Binding& binding);

/// Empty where there is none. $CUDACXX names the only one to be tried.
std::filesystem::path find_nvcc();
std::filesystem::path find_host_compiler();

/// Builds the glue as a plug-in for `device`: cpu, cuda or cuda-sim. Throws CannotTest with the
/// compiler's messages.
std::filesystem::path compile(const std::string& glue, const Binding& binding,
                              const std::string& device);

/// The same with nvcc, for the simulator that runs PTX.
std::filesystem::path compile_to_ptx(const std::string& glue, const Binding& binding);

/// C++ that includes the user's file, and makes a plug-in of the functions that the context names.
std::string glue_for(const Program& program, const Context& context, bool is_cuda);

/// The user's file, as the glue includes it.
std::filesystem::path included_path(const Binding& binding);

}  // namespace consistency::cuda::source
