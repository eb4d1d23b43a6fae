#pragma once

#include <map>

#include "libconsistency/io/json.hpp"
#include "libconsistency/io/tensor_file.hpp"

namespace consistency::spec {

/// The tensor files of one spec, each read once however many cases use it. Errors carry the place
/// of the `path` value.
class Files {
 public:
  /// The tensors together may take `memory` bytes.
  Files(std::filesystem::path folder, std::uint64_t memory)
      : folder_(std::move(folder)), memory_left_(memory) {}

  const std::filesystem::path& folder() const { return folder_; }
  Names names(const Json& path);
  /// The names that nothing has asked for.
  Names unread(const Json& path);
  /// A lone .npy file answers to any name.
  SharedTensor read(const Json& path, const std::string& name);
  /// From the header alone.
  Shape shape(const Json& path, const std::string& name);
  /// Also fails, stating both, unless the tensor has this shape.
  SharedTensor read(const Json& path, const std::string& name, const Shape& expected);
  /// Counts a copy of `bytes` that a case keeps of some tensor.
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
