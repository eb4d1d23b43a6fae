#include "libconsistency/io/bytes.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>

#include "libconsistency/core/error.hpp"

namespace consistency::io {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

void reject(const std::string& source, const std::string& problem) {
  throw BadInput(fmt::format("{} {}.", source, problem));
}

std::string read_file(const std::filesystem::path& path, std::uint64_t offset,
                      std::uint64_t limit) {
  std::ifstream file(path, std::ios::binary);
  if (file && offset > 0) file.seekg(static_cast<std::streamoff>(offset));
  if (!file) reject(path.string(), "cannot be read: " + last_error());
  return read_stream(file, path.string(), limit);
}

std::string read_stream(std::istream& stream, const std::string& source, std::uint64_t limit) {
  // In pieces, since a pipe has no size and a header may claim more than the file holds.
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (stream && bytes.size() < limit) {
    stream.read(piece.data(),
                static_cast<std::streamsize>(std::min(piece.size(), limit - bytes.size())));
    bytes.append(piece.data(), stream.gcount());
  }
  if (stream.bad()) reject(source, "cannot be read: " + last_error());
  return bytes;
}

std::uint64_t size_of_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) reject(path.string(), "is not a regular file");
  if (error) reject(path.string(), "cannot be read: " + error.message());
  return size;
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  // Renaming over a link or a device would replace it, so those are written through.
  std::error_code error;
  const auto status = std::filesystem::symlink_status(path, error);
  const bool by_rename = !exists(status) || is_regular_file(status);
  const std::string draft =
      by_rename ? fmt::format("{}.{}.part", path.string(), getpid()) : path.string();

  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  error = file ? std::error_code() : std::error_code(errno, std::generic_category());
  if (!error && by_rename) std::filesystem::rename(draft, path, error);
  if (!error) return;
  std::error_code ignored;
  if (by_rename) std::filesystem::remove(draft, ignored);
  reject(path.string(), "cannot be written: " + error.message());
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;)
    value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace consistency::io
