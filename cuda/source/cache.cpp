#include "cuda/source/compile.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/text.hpp"
#include "libconsistency/io/bytes.hpp"

namespace consistency::cuda::source {
namespace {

namespace fs = std::filesystem;

using io::digest_of;

fs::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair("CONSISTENCY_CACHE", "."), std::pair("XDG_CACHE_HOME", "consistency-check"),
        std::pair("HOME", ".cache/consistency-check")}) {
    const char* const value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    fs::path folder = fs::absolute(fs::path(value) / below).lexically_normal();
    std::error_code ignored;
    create_directories(folder, ignored);
    if (access(folder.c_str(), W_OK) == 0) return folder;
  }
  throw CannotTest("there is nowhere to keep compiled kernels. Set $CONSISTENCY_CACHE to a folder");
}

/// What follows the colon of a rule for make.
Names prerequisites_in(std::string_view rule) {
  Names files(1);
  for (std::size_t i = rule.find(": ") + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (rule[i] != ' ' && rule[i] != '\n' && pair != "\\\n") {
      files.back() += rule[i];
    } else if (!files.back().empty()) {
      files.emplace_back();
    }
  }
  std::erase(files, "");
  return files;
}

/// The library's path in the cache: a hash of the recipe and of the current contents of `files`.
fs::path library_for(const fs::path& manifest, const Names& files) {
  std::string state = manifest.filename();
  for (const std::string& file : files) {
    std::error_code ignored;
    state += file + (fs::is_regular_file(file, ignored) ? digest_of(io::read_file(file)) : "");
  }
  return manifest.parent_path() / (digest_of(state) + ".so");
}

class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent) {
    std::string pattern = parent / "build-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw CannotTest(parent.string() + " cannot be written");
    folder = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    remove_all(folder, ignored);
  }

  fs::path folder;
};

fs::path find_or_build(const std::string& recipe, const Build& build) {
  const fs::path manifest = cache_folder() / (digest_of(recipe) + ".files");
  if (exists(manifest)) {
    fs::path library = library_for(manifest, lines_of(io::read_file(manifest)));
    if (exists(library)) return library;
  }

  const TemporaryFolder workshop(manifest.parent_path());
  const fs::file_time_type start = last_write_time(workshop.folder);
  build(workshop.folder / "kernel.so", workshop.folder / "kernel.d");
  Names files = prerequisites_in(io::read_file(workshop.folder / "kernel.d"));
  std::erase_if(
      files, [&](const std::string& file) { return file.starts_with(workshop.folder.string()); });
  fs::path library = library_for(manifest, files);
  // If a file changed during the build, the library would be cached under the wrong contents.
  for (const std::string& file : files) {
    const fs::file_time_type changed = fs::last_write_time(file);
    if (changed > start && changed <= fs::file_time_type::clock::now())
      throw CannotTest(file + " changed while it was being compiled. Run again");
  }
  rename(workshop.folder / "kernel.so", library);
  io::write_file(manifest, fmt::format("{}\n", fmt::join(files, "\n")));
  return library;
}

}  // namespace

fs::path cached(const std::string& recipe, const Build& build) {
  // One run tests one version of a file, however many cases and threads use it.
  static std::mutex mutex;
  static std::map<std::string, fs::path> libraries;
  static std::map<std::string, std::exception_ptr> errors;
  const std::scoped_lock lock(mutex);
  if (errors.contains(recipe)) std::rethrow_exception(errors.at(recipe));
  try {
    if (!libraries.contains(recipe)) libraries[recipe] = find_or_build(recipe, build);
  } catch (const CannotTest&) {
    errors[recipe] = std::current_exception();
    throw;
  }
  return libraries.at(recipe);
}

}  // namespace consistency::cuda::source
