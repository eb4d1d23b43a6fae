#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace consistency {

/// The bytes that the machine had available at the first call, or that this process's cgroups and
/// resource limits left it, if that is less.
std::uint64_t usable_memory();

/// What the machine and the cgroups leave, by the /proc and /sys below `root`.
std::uint64_t available_memory(const std::filesystem::path& root);

/// The value of --max-memory: "4G", "1.5 GB" or "512MiB", in powers of 1024. Throws BadInput.
std::uint64_t parse_memory_size(std::string_view text);

/// "1.5 GiB"
std::string memory_text(double bytes);

}  // namespace consistency
