#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace consistency {

/// The bytes of memory that this process may use: the least of what the machine, its cgroups and
/// its resource limits allow. It is measured once, at the first call.
std::uint64_t usable_memory();

/// The bytes that the machine and the cgroups have free, read from /proc and /sys under `root`.
std::uint64_t available_memory(const std::filesystem::path& root);

/// The value of --max-memory: "4G", "1.5 GB" or "512MiB", in powers of 1024. Throws BadInput.
std::uint64_t parse_memory_size(std::string_view text);

/// "1.5 GiB"
std::string memory_text(double bytes);

}  // namespace consistency
