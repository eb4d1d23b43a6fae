#include "apps/spec_files.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <iostream>
#include <set>

#include "libconsistency/io/bytes.hpp"

namespace consistency::app {
namespace {

/// One byte over the limit shows that a file is too long, without reading an endless one in full.
constexpr std::size_t bytes_to_read = limits::spec_bytes + 1;

std::set<std::string> specs_below(const std::string& folder) {
  namespace fs = std::filesystem;
  std::set<std::string> files;
  // A link may lead to a folder that has been seen, or to one above it.
  std::set<fs::path> seen;
  try {
    seen.insert(fs::canonical(folder));
    for (fs::recursive_directory_iterator
             entry(folder, fs::directory_options::follow_directory_symlink),
         end;
         entry != end; ++entry) {
      const bool is_folder = entry->is_directory();
      if (entry->path().filename().string().starts_with('.') ||
          (is_folder && !seen.insert(fs::canonical(*entry)).second)) {
        entry.disable_recursion_pending();
      } else if (!is_folder && lowercase(entry->path().extension().string()) == ".json") {
        files.insert(entry->path().string());
      }
    }

  } catch (const std::filesystem::filesystem_error& error) {
    io::reject(folder, "cannot be read: " + error.code().message());
  }
  if (files.empty()) io::reject(folder, "holds no .json file, so nothing would be checked");
  return files;
}

/// Matches a glob anywhere in `text`. Brackets are literal, since cells' labels are full of them.
bool has_match(const std::string& text, const std::string& filter) {
  std::string pattern = "*";
  for (const char c : filter)
    pattern += c == '[' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return fnmatch((pattern + "*").c_str(), text.c_str(), FNM_CASEFOLD) == 0;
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

bool matches(const std::string& filter, const std::string& file, const Spec& spec) {
  return has_match(file, filter) ||
         has_match(fmt::format("{} [{}]", spec.name, spec.matrix_cell), filter) ||
         std::ranges::any_of(spec.program.nodes,
                             [&](const Node& node) { return has_match(node.op->name, filter); });
}

bool is_chosen(const CheckArguments& arguments, const std::string& file, const Spec& spec,
               std::size_t index) {
  if (arguments.matrix_case.value_or(index) != index) return false;
  return arguments.filters.empty() ||
         std::ranges::any_of(arguments.filters, [&](const std::string& filter) {
           return matches(filter, file, spec);
         });
}

}  // namespace consistency::app
