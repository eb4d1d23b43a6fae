#pragma once

#include <filesystem>
#include <memory>

#include "libconsistency/core/tensor.hpp"
#include "libconsistency/core/text.hpp"

namespace consistency {

/// Named tensors on disk. A file that is missing, cut off or malformed gives BadInput.
class TensorFile {
 public:
  /// A .safetensors, .npz or .npy file, or a folder of .npy files.
  static std::unique_ptr<TensorFile> open(const std::filesystem::path& path);

  virtual ~TensorFile() = default;

  /// A lone .npy file holds one tensor, whose name is empty.
  virtual Names names() const = 0;
  /// Floats and booleans keep their type, and integers become f64.
  virtual SharedTensor read(const std::string& name) = 0;
};

}  // namespace consistency
