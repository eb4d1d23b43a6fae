#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>

namespace consistency::io {

/// Throws BadInput: "`source` `problem`."
[[noreturn]] void reject(const std::string& source, const std::string& problem);

/// Up to `limit` bytes from `offset`. Throws BadInput where the file cannot be read.
std::string read_file(const std::filesystem::path& path, std::uint64_t offset = 0,
                      std::uint64_t limit = UINT64_MAX);

/// Up to `limit` bytes. Throws BadInput, naming `source`, where the stream cannot be read.
std::string read_stream(std::istream& stream, const std::string& source, std::uint64_t limit);

/// Throws BadInput unless the path is a regular file. Opening a pipe could block for ever.
std::uint64_t size_of_file(const std::filesystem::path& path);

/// Replaces the file whole or not at all, unless the path is a link or a device. Throws BadInput
/// where it cannot be written.
void write_file(const std::filesystem::path& path, std::string_view contents);

std::uint64_t little_endian(std::string_view bytes);

/// A 128-bit hash, in hex. It tells contents apart, and is no defence against an attacker.
std::string digest_of(std::string_view bytes);

}  // namespace consistency::io
