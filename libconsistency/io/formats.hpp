#pragma once

#include "libconsistency/io/tensor_file.hpp"

namespace consistency::io {

std::unique_ptr<TensorFile> open_safetensors(const std::filesystem::path& path);
std::unique_ptr<TensorFile> open_npz(const std::filesystem::path& path);
std::unique_ptr<TensorFile> open_npy(const std::filesystem::path& path);
std::unique_ptr<TensorFile> open_npy_folder(const std::filesystem::path& path);

/// The contents of a .npy file. `source` names it in errors.
SharedTensor parse_npy(std::string_view bytes, const std::string& source);

}  // namespace consistency::io
