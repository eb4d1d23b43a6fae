#pragma once

#include <filesystem>
#include <memory>

#include "libconsistency/io/tensor_file.hpp"

namespace consistency::fuzz {

using Opener = std::unique_ptr<TensorFile> (*)(const std::filesystem::path&);

/// Puts the bytes in a file in memory, and reads every tensor of it.
void read_tensor_file(std::string_view bytes, Opener open);

}  // namespace consistency::fuzz
