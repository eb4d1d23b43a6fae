#pragma once

#include <map>

#include "libconsistency/io/json.hpp"
#include "libconsistency/io/tensor_file.hpp"

namespace consistency::spec {

/// A cache of the tensor files that one spec file names. All its cases share it, so each tensor is
/// read once and counted against one memory limit. Errors point at the `path` value in the spec.
class Files {
 public:
  /// The tensors together may take `memory` bytes.
  Files(std::filesystem::path folder, std::uint64_t memory)
      : folder_(std::move(folder)), memory_left_(memory) {}

  const std::filesystem::path& folder() const { return folder_; }
  Names names(const Json& path);
  /// The names that nothing has asked for.
  Names unread(const Json& path);
  /// A lone .npy file holds one tensor, which is returned for any `name`.
  SharedTensor read(const Json& path, const std::string& name);
  /// As above, but fails unless the tensor has the shape `expected`.
  SharedTensor read(const Json& path, const std::string& name, const Shape& expected);
  /// From the header alone.
  Shape shape(const Json& path, const std::string& name);
  /// Counts `bytes` against the memory limit, for a case's own copy of a tensor.
  void count_copy(const Json& path, std::uint64_t bytes);

 private:
  struct Opened {
    std::unique_ptr<TensorFile> file;
    std::map<std::string, SharedTensor> tensors;
  };

  Opened& open(const Json& path);
  std::string key_of(const Json& path, const std::string& name);

  std::filesystem::path folder_;
  std::uint64_t memory_left_;
  std::map<std::string, Opened> opened_;
};

}  // namespace consistency::spec
