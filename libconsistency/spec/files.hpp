#pragma once

#include <map>

#include "libconsistency/io/json.hpp"
#include "libconsistency/io/tensor_file.hpp"

namespace consistency::spec {

/// The tensor files of one spec, each read once however many cases use it. Errors carry the place
/// of the `path` value.
class Files {
 public:
  explicit Files(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }
  Names names(const Json& path);
  /// The names that nothing has asked for.
  Names unread(const Json& path);
  /// A lone .npy file answers to any name.
  SharedTensor read(const Json& path, const std::string& name);
  /// Also fails, stating both, unless the tensor has this shape.
  SharedTensor read(const Json& path, const std::string& name, const Shape& shape);

 private:
  struct Opened {
    std::unique_ptr<TensorFile> file;
    std::map<std::string, SharedTensor> tensors;
  };

  Opened& open(const Json& path);

  std::filesystem::path folder_;
  std::map<std::string, Opened> opened_;
};

}  // namespace consistency::spec
