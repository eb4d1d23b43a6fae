#pragma once

#include <filesystem>

#include "libconsistency/core/error.hpp"

namespace consistency::io {

/// A new folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path())
      : path_(parent / "consistency-check-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw CannotTest(parent.string() + " cannot be written");
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace consistency::io
