#include "libconsistency/io/memory_limit.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <optional>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/text.hpp"

namespace consistency {
namespace {

constexpr std::array<std::string_view, 7> memory_units{"bytes", "KiB", "MiB", "GiB",
                                                       "TiB",   "PiB", "EiB"};

/// The number after the word `label` in a file, or with no label the file's first word.
std::optional<std::uint64_t> number_in(const std::filesystem::path& path,
                                       std::string_view label = "") {
  std::ifstream file(path);
  for (std::string word; word != label;) {
    if (!(file >> word)) return {};
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

struct CgroupFiles {
  const char *mount, *limit, *usage, *reclaimable;
};

constexpr CgroupFiles cgroup_v1{"sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                "memory.usage_in_bytes", "total_inactive_file"};
constexpr CgroupFiles cgroup_v2{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"};

/// A group is also held to the limit of each group above it.
std::uint64_t left_by(const CgroupFiles& files, const std::filesystem::path& root,
                      std::filesystem::path group) {
  std::uint64_t left = UINT64_MAX;
  for (;; group = group.parent_path()) {
    const std::filesystem::path folder = root / files.mount / group.relative_path();
    if (const auto limit = number_in(folder / files.limit)) {
      std::uint64_t used = number_in(folder / files.usage).value_or(0);
      used -= std::min(used, number_in(folder / "memory.stat", files.reclaimable).value_or(0));
      left = std::min(left, *limit - std::min(*limit, used));
    }
    if (!group.has_relative_path()) return left;
  }
}

std::uint64_t resource_limit(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

}  // namespace

std::uint64_t available_memory(const std::filesystem::path& root) {
  const auto kibibytes = number_in(root / "proc/meminfo", "MemAvailable:");
  std::uint64_t bytes = kibibytes ? *kibibytes * 1024 : UINT64_MAX;
  // Each line is "ID:CONTROLLERS:GROUP", and version 2 lists no controllers.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty() || controllers.find("memory") != std::string::npos)
      bytes = std::min(bytes, left_by(controllers.empty() ? cgroup_v2 : cgroup_v1, root, group));
  }
  return bytes;
}

std::uint64_t usable_memory() {
  static const std::uint64_t bytes =
      std::min({available_memory("/"), resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA)});
  return bytes;
}

std::uint64_t parse_memory_size(std::string_view text) {
  const std::string size = lowercase(trim(text));
  double count = 0;
  const std::string_view unit =
      trim(std::from_chars(size.data(), size.data() + size.size(), count).ptr);
  double scale = unit.empty() || unit == "b" ? 1 : 0;
  for (std::size_t power = 1; power < memory_units.size(); ++power) {
    const std::string full = lowercase(memory_units.at(power));
    if (contains({full, full.substr(0, 1), full.substr(0, 2), full.substr(0, 1) + "b"}, unit))
      scale = std::pow(1024.0, power);
  }
  if (const double bytes = count * scale; bytes >= 1 && bytes < 0x1p64)
    return static_cast<std::uint64_t>(bytes);
  throw BadInput(fmt::format(
      "--max-memory: \"{}\" is not a size. Write one above 0, such as 4G, 1.5G or 512M.", text));
}

std::string memory_text(double bytes) {
  std::size_t power = 0;
  for (; bytes >= 1024 && power + 1 < memory_units.size(); ++power) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, power > 0 && bytes < 100 ? 1 : 0, memory_units.at(power));
}

}  // namespace consistency
