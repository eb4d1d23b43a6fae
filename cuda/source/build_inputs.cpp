#include "cuda/source/build_inputs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <chrono>
#include <set>

#include "libconsistency/external/resources.hpp"
#include "libconsistency/io/bytes.hpp"

namespace consistency::cuda::source {
namespace {

namespace fs = std::filesystem;

/// What stat() says of a path.
struct Stamp {
  bool is_file = false;
  std::int64_t changed = 0;  ///< Unlike the time of modification, no program can set it back.
  std::string text = "missing";

  explicit Stamp(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return;
    is_file = S_ISREG(status.st_mode);
    changed = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
    text = is_file ? fmt::format("{}:{}:{}", status.st_ino, status.st_size, changed) : "folder";
  }
};

/// Read in pieces, since a vendor's library can have a gigabyte.
std::string digest_of_file(const std::string& path) {
  constexpr std::uint64_t piece = 1 << 24;
  std::string digests;
  for (std::uint64_t offset = 0, size = io::size_of_file(path); offset < size; offset += piece)
    digests += io::digest_of(io::read_file(path, offset, piece));
  return io::digest_of(digests);
}

/// Takes the text before the first `separator` off the front of `text`.
std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

bool is_kernel_state(std::string_view path) {
  return path.starts_with("/proc/") || path.starts_with("/sys/") || path.starts_with("/dev/");
}

std::string prepended(const char* variable, const std::string& entry) {
  const char* const old = std::getenv(variable);
  const bool is_set = old != nullptr && *old != '\0';
  return fmt::format("{}={}{}{}", variable, entry, is_set ? ":" : "", is_set ? old : "");
}

}  // namespace

FileLog::FileLog(fs::path workshop)
    : workshop_(std::move(workshop)), log_(workshop_ / "files"), start_(Stamp(workshop_).changed) {
  io::write_file(log_, "");
}

Names FileLog::environment() const {
  // By name and folder, because $LD_PRELOAD cannot hold a path that has a space.
  const fs::path library = external::resource("preload/libconsistency_file_log.so");
  return {prepended("LD_PRELOAD", library.filename()),
          prepended("LD_LIBRARY_PATH", library.parent_path()),
          "CONSISTENCY_FILE_LOG=" + log_.string(), "TMPDIR=" + workshop_.string()};
}

std::optional<std::string> FileLog::inputs(const fs::path& source, const fs::path& library) const {
  if (!exists(log_)) return {};
  std::set<std::string> sought, found, written;
  const std::string entries = io::read_file(log_);
  for (std::string_view rest = entries; !rest.empty();) {
    const std::string_view entry = take_until('\0', rest);
    (entry[0] == 'w' ? written : sought).emplace(entry.substr(1));
    if (entry[0] == 'r') found.emplace(entry.substr(1));
  }
  if (!found.contains(source) || !written.contains(library)) return {};

  std::string lines;
  for (const std::string& path : sought) {
    if (written.contains(path) || path.starts_with(workshop_.string()) || is_kernel_state(path))
      continue;
    const bool is_read = found.contains(path) && Stamp(path).is_file;
    const std::string digest = is_read ? digest_of_file(path) : "";
    const Stamp stamp(path);
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    const bool was_edited =
        stamp.is_file && stamp.changed >= start_ && std::chrono::nanoseconds(stamp.changed) <= now;
    const bool was_removed = found.contains(path) && stamp.text == "missing";
    if (was_edited || was_removed || path.find('\n') != std::string::npos) return {};
    lines += fmt::format("{} {} {}\n", stamp.text, digest, path);
  }
  return lines;
}

bool are_unchanged(std::string_view inputs) {
  while (!inputs.empty()) {
    const std::string_view old_stamp = take_until(' ', inputs);
    const std::string_view old_digest = take_until(' ', inputs);
    const std::string path(take_until('\n', inputs));
    // A fresh checkout gives the same contents a new stamp.
    const Stamp stamp(path);
    if (stamp.text == old_stamp) continue;
    if (!stamp.is_file || old_digest.empty() || digest_of_file(path) != old_digest) return false;
  }
  return true;
}

}  // namespace consistency::cuda::source
