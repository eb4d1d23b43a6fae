#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace consistency::io {

/// Throws BadInput: "`source` `problem`."
[[noreturn]] void reject(const std::string& source, const std::string& problem);

/// Up to `limit` bytes from `offset`. Throws BadInput where the file cannot be read.
std::string read_file(const std::filesystem::path& path, std::uint64_t offset = 0,
                      std::uint64_t limit = UINT64_MAX);

/// Replaces the file whole or not at all. Throws BadInput where it cannot be written.
void write_file(const std::filesystem::path& path, std::string_view contents);

std::uint64_t little_endian(std::string_view bytes);

}  // namespace consistency::io
