#pragma once

#include <filesystem>
#include <functional>

#include "libconsistency/core/text.hpp"

namespace consistency::cuda::source {

/// All that decides what a build gives, apart from the files that it reads.
struct Recipe {
  Names command;
  std::string glue;
  std::filesystem::path source;  ///< The user's file, as the glue includes it.
};

/// Builds a library at `output`, running each command with `environment` added to its own. It may
/// use the output's folder for anything else.
using Build = std::function<void(const std::filesystem::path& output, const Names& environment)>;

/// The library for this recipe. An earlier one is used only if every file that its build read has
/// the same contents, and every file that its build missed is still missing.
/// The cache is $CONSISTENCY_CACHE, or else consistency-check in the user's cache folder.
std::filesystem::path cached(const Recipe& recipe, const Build& build);

}  // namespace consistency::cuda::source
