#pragma once

#include <filesystem>
#include <functional>

#include "libconsistency/backend/backend.hpp"
#include "libconsistency/backend/binding.hpp"

// From a user's .cu or .cpp file to a plug-in: glue, the compiler and the cache.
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

/// C++ that includes the user's file, and makes a plug-in of the functions that the context names.
std::string glue_for(const Program& program, const Context& context, bool is_cuda);

/// Builds a library at `output`, and writes the files that it read to `depfile`, as a compiler's
/// -MMD does. It may use the folder of those two for anything else.
using Build =
    std::function<void(const std::filesystem::path& output, const std::filesystem::path& depfile)>;

/// The library for this recipe, built only if no earlier build read files with the same contents.
/// The cache is $CONSISTENCY_CACHE, or else consistency-check in the user's cache folder.
std::filesystem::path cached(const std::string& recipe, const Build& build);

}  // namespace consistency::cuda::source
