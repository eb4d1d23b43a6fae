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

/// A stream of a file's bytes from `first` up to `end`. Its copies share their place.
NextBytes bytes_of_file(const std::filesystem::path& path, std::uint64_t first, std::uint64_t end);

/// Reads the header of a .npy stream, which is said to be `size` bytes long.
TensorFile::Entry locate_npy(const NextBytes& next, std::uint64_t size, const std::string& source);

}  // namespace consistency::io
