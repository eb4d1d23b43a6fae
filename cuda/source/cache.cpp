#include "cuda/source/cache.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "cuda/source/build_inputs.hpp"
#include "libconsistency/core/error.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/temporary_folder.hpp"

// An entry is the file KEY.inputs. Its lines are the digest of the rest, the digest of the library,
// which is DIGEST.so, and the state of the build's inputs.
namespace consistency::cuda::source {
namespace {

namespace fs = std::filesystem;

using io::digest_of;

/// In order of preference. One that cannot be written still serves what it holds.
std::vector<fs::path> cache_folders() {
  std::vector<fs::path> folders;
  for (const auto& [variable, below] :
       {std::pair("CONSISTENCY_CACHE", "."), std::pair("XDG_CACHE_HOME", "consistency-check"),
        std::pair("HOME", ".cache/consistency-check")}) {
    const char* const value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    folders.push_back(fs::absolute(fs::path(value) / below).lexically_normal());
  }
  return folders;
}

/// The glue's #line marks name the spec. They change only error messages, so they are left out.
std::string key_of(const Recipe& recipe) {
  Names parts = lines_of(recipe.glue);
  std::erase_if(parts, [](const std::string& line) { return line.starts_with("#line "); });
  parts.insert(parts.end(), recipe.command.begin(), recipe.command.end());
  for (const char* const variable :
       {"CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH",
        "COMPILER_PATH", "GCC_EXEC_PREFIX", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
        "NVCC_CCBIN"}) {
    if (const char* const value = std::getenv(variable))
      parts.push_back(fmt::format("{}={}", variable, value));
  }
  return digest_of(fmt::format("{}", fmt::join(parts, "\n")));
}

/// The entry's library, if both are whole and nothing that it was built from has changed.
std::optional<fs::path> look_up(const fs::path& entry) try {
  const std::string text = io::read_file(entry);
  const std::size_t digest_size = digest_of("").size();
  if (text.size() < 2 * (digest_size + 1)) return {};
  const std::string_view rest = std::string_view(text).substr(digest_size + 1);
  if (!text.starts_with(digest_of(rest)) || !are_unchanged(rest.substr(digest_size + 1))) return {};
  const std::string digest(rest.substr(0, digest_size));
  fs::path library = entry.parent_path() / (digest + ".so");
  if (digest_of(io::read_file(library)) != digest) return {};
  return library;
} catch (const BadInput&) {
  return {};  // What cannot be read is built again.
}

fs::path build_into(const fs::path& entry, const Recipe& recipe, const Build& build) {
  const io::TemporaryFolder workshop(entry.parent_path());
  const fs::path output = fs::path(workshop.path()) / "kernel.so";
  const FileLog log(fs::path(workshop.path()));
  build(output, log.environment());

  const std::string digest = digest_of(io::read_file(output));
  fs::path library = entry.parent_path() / (digest + ".so");
  rename(output, library);
  if (const std::optional<std::string> inputs = log.inputs(recipe.source, output)) {
    const std::string rest = digest + "\n" + *inputs;
    io::write_file(entry, digest_of(rest) + "\n" + rest);
  }
  return library;
}

fs::path find_or_build(const Recipe& recipe, const Build& build) {
  const std::string name = key_of(recipe) + ".inputs";
  for (const fs::path& folder : cache_folders()) {
    if (const std::optional<fs::path> library = look_up(folder / name)) return *library;
    std::error_code ignored;
    create_directories(folder, ignored);
    if (access(folder.c_str(), W_OK) == 0) return build_into(folder / name, recipe, build);
  }
  throw CannotTest("there is nowhere to keep compiled kernels. Set $CONSISTENCY_CACHE to a folder");
}

}  // namespace

fs::path cached(const Recipe& recipe, const Build& build) {
  // One run tests one version of a file, however many cases and threads use it.
  static std::mutex mutex;
  static std::map<std::pair<Names, std::string>, fs::path> libraries;
  static std::map<std::pair<Names, std::string>, std::exception_ptr> errors;
  const std::scoped_lock lock(mutex);
  const std::pair request(recipe.command, recipe.glue);
  if (errors.contains(request)) std::rethrow_exception(errors.at(request));
  try {
    if (!libraries.contains(request)) libraries[request] = find_or_build(recipe, build);
  } catch (const CannotTest&) {
    errors[request] = std::current_exception();
    throw;
  }
  return libraries.at(request);
}

}  // namespace consistency::cuda::source
