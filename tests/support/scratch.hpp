#pragma once

#include <filesystem>
#include <map>

#include "libconsistency/core/tensor.hpp"

namespace consistency::test {

struct Finished {
  int exit_code;
  std::string out;
  std::string err;
};

/// A temporary folder, in which the tool can be run as a user would.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path path(const std::string& name) const { return folder_ / name; }
  std::filesystem::path write(const std::string& name, std::string_view contents) const;
  void write_tensors(const std::string& name,
                     const std::map<std::string, const Tensor*>& tensors) const;

  /// Runs a shell command here, with `consistency-check` on the PATH and configs/ at hand.
  Finished shell(const std::string& command) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace consistency::test
