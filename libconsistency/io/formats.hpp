#pragma once

#include <map>

#include "libconsistency/io/tensor_file.hpp"

namespace consistency::io {

std::unique_ptr<TensorFile> open_safetensors(const std::filesystem::path& path);
std::unique_ptr<TensorFile> open_npz(const std::filesystem::path& path);
std::unique_ptr<TensorFile> open_npy(const std::filesystem::path& path);
std::unique_ptr<TensorFile> open_npy_folder(const std::filesystem::path& path);

/// The bytes of a .safetensors file that holds these tensors.
std::string as_safetensors(const std::map<std::string, const Tensor*>& tensors);

/// Gives the next `count` bytes of a stream, or fewer at its end.
using NextBytes = std::function<std::string(std::uint64_t count)>;

/// Reads the header of a .npy stream, which is said to be `size` bytes long.
TensorFile::Entry locate_npy(const NextBytes& next, std::uint64_t size, const std::string& source);

}  // namespace consistency::io
