#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "libconsistency/core/text.hpp"
#include "libconsistency/io/encoding.hpp"
#include "libconsistency/io/memory_limit.hpp"

namespace consistency {

/// An open file, or folder, of named tensors. `open` picks the subclass for the format, and tensors
/// are read on demand. A file that is missing, cut off or malformed gives BadInput.
class TensorFile {
 public:
  /// A tensor whose header is read, and whose data is not.
  struct Entry {
    std::string source;  ///< For errors.
    io::Encoding encoding;
    std::uint64_t stored_bytes;  ///< The data's length, as the file states it.
    io::NextBytes next;
  };

  /// A .safetensors, .npz or .npy file, or a folder of .npy files.
  static std::unique_ptr<TensorFile> open(const std::filesystem::path& path);

  virtual ~TensorFile() = default;

  /// A lone .npy file holds one tensor, whose name is empty.
  virtual Names names() const = 0;
  /// From the header alone.
  Shape shape(const std::string& name) { return locate(name).encoding.shape; }
  /// Elements keep their type, but for the integers that no dtype has, which become f64. A tensor
  /// that would take more than `memory` bytes is refused before any of its data is read.
  SharedTensor read(const std::string& name, std::uint64_t memory = usable_memory());

 private:
  virtual Entry locate(const std::string& name) = 0;
};

}  // namespace consistency
