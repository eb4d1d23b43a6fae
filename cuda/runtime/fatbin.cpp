#include "cuda/runtime/fatbin.hpp"

#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <utility>

#include "cuda/ptx/syntax.hpp"
#include "libconsistency/core/error.hpp"

namespace consistency::cuda::runtime {
namespace {

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t entries_bytes;
};

struct FatbinEntry {
  static constexpr std::uint16_t ptx = 1;
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000;

  std::uint16_t kind, version;
  std::uint32_t header_bytes;
  std::uint64_t padded_bytes;
  std::uint32_t compressed_bytes, options_offset, code_version, architecture, name_offset,
      name_bytes;
  std::uint64_t flags, unused, plain_bytes;
};

std::string text_of(const FatbinEntry& entry) {
  const char* const payload = reinterpret_cast<const char*>(&entry) + entry.header_bytes;
  if ((entry.flags & (FatbinEntry::lz4 | FatbinEntry::zstd)) == 0)
    return {payload, strnlen(payload, entry.padded_bytes)};
  if (entry.plain_bytes > ptx::Module::max_text_bytes) throw CannotTest("its PTX is over 1 GiB");
  std::string text(entry.plain_bytes, '\0');
  const bool is_whole =
      (entry.flags & FatbinEntry::zstd) != 0
          ? ZSTD_decompress(text.data(), text.size(), payload, entry.compressed_bytes) ==
                text.size()
          : LZ4_decompress_safe(payload, text.data(), static_cast<int>(entry.compressed_bytes),
                                static_cast<int>(text.size())) == std::ssize(text);
  if (!is_whole) throw CannotTest("its PTX cannot be decompressed");
  return text;
}

}  // namespace

std::string ptx_in(const std::byte* fatbin, int architecture) {
  const auto& header = *reinterpret_cast<const FatbinHeader*>(fatbin);
  if (header.magic != 0xba55ed50) throw CannotTest("its fat binary is of an unknown kind");
  const FatbinEntry* best = nullptr;
  for (std::size_t at = 0; at + sizeof(FatbinEntry) <= header.entries_bytes;) {
    const auto* const entry =
        reinterpret_cast<const FatbinEntry*>(fatbin + header.header_bytes + at);
    if (entry->kind == FatbinEntry::ptx && std::cmp_less_equal(entry->architecture, architecture) &&
        (best == nullptr || entry->architecture > best->architecture))
      best = entry;
    at += std::max<std::size_t>(entry->header_bytes + entry->padded_bytes, sizeof(FatbinEntry));
  }
  if (best != nullptr) return text_of(*best);
  throw CannotTest(
      fmt::format("it has no PTX for sm_{0} or earlier. Build it with -gencode "
                  "arch=compute_{0},code=compute_{0}",
                  architecture));
}

}  // namespace consistency::cuda::runtime
