#pragma once

#include <filesystem>
#include <optional>

#include "libconsistency/core/text.hpp"

namespace consistency::cuda::source {

/// Logs every file that a build looks for, whether it is there or not. While all of those stay as
/// they were, building again would give the same library.
class FileLog {
 public:
  /// The build keeps its own files in `workshop`, which is new and empty.
  explicit FileLog(std::filesystem::path workshop);

  /// What to add to the environment of each of the build's commands.
  Names environment() const;

  /// The state of the build's inputs, a line for each. Nothing where that cannot be trusted: a file
  /// changed during the build, or the log shows no reading of `source` or no writing of `library`,
  /// as with a statically linked compiler.
  std::optional<std::string> inputs(const std::filesystem::path& source,
                                    const std::filesystem::path& library) const;

 private:
  std::filesystem::path workshop_;
  std::filesystem::path log_;
  std::int64_t start_;  ///< In nanoseconds, by the file system's clock.
};

/// Whether each file is still as `FileLog::inputs` found it.
bool are_unchanged(std::string_view inputs);

}  // namespace consistency::cuda::source
