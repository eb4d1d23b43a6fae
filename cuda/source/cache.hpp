#pragma once

#include <filesystem>
#include <functional>

namespace consistency::cuda::source {

/// Builds a library at `output`, and writes the files that it read to `depfile`, as a compiler's
/// -MMD does. It may use the folder of those two for anything else.
using Build =
    std::function<void(const std::filesystem::path& output, const std::filesystem::path& depfile)>;

/// The library for this recipe, built only if no earlier build read files with the same contents.
/// The cache is $CONSISTENCY_CACHE, or else consistency-check in the user's cache folder.
std::filesystem::path cached(const std::string& recipe, const Build& build);

}  // namespace consistency::cuda::source
