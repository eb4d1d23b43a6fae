#include "apps/spec_files.hpp"

#include <fmt/core.h>

#include <iostream>
#include <set>

#include "libconsistency/io/bytes.hpp"

namespace consistency::app {
namespace {

/// Enough to tell that a file is too long, though it may have no end.
constexpr std::size_t bytes_to_read = limits::spec_bytes + 1;

std::set<std::string> specs_below(const std::string& folder) {
  std::set<std::string> files;
  try {
    for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->path().extension() == ".json" && !entry->is_directory()) {
        files.insert(entry->path().string());
      }
    }

  } catch (const std::filesystem::filesystem_error& error) {
    io::reject(folder, "cannot be read: " + error.code().message());
  }
  if (files.empty()) io::reject(folder, "holds no .json file, so nothing would be checked");
  return files;
}

}  // namespace

Names find_spec_files(const Names& arguments) {
  if (arguments.empty())
    throw BadInput("name a spec to check. `consistency-check init linear` prints one; see --help.");
  Names files;
  for (const std::string& argument : arguments) {
    std::error_code ignored;
    const bool is_folder = std::filesystem::is_directory(argument, ignored);
    for (const std::string& file : is_folder ? specs_below(argument) : std::set{argument}) {
      if (!contains(files, file)) files.push_back(file);
    }
  }
  return files;
}

std::vector<Spec> SpecFile::cases(const Catalogue& catalogue, const Overrides& overrides) {
  if (!text_)
    text_ = path_ == "-" ? io::read_stream(std::cin, name(), bytes_to_read)
                         : io::read_file(path_, 0, bytes_to_read);
  return read_specs(*text_, name(), catalogue, overrides);
}

void SpecFile::require_case(std::size_t index, std::size_t count) const {
  if (index < count) return;
  throw BadInput(
      fmt::format("--case: {} has {}. Use a number below that.", name(), counted(count, "case")));
}

}  // namespace consistency::app
