#pragma once

#include <filesystem>

#include "libconsistency/core/error.hpp"

namespace consistency::app {

/// A new folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "consistency-check-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw CannotTest("a temporary folder cannot be made.");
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

}  // namespace consistency::app
