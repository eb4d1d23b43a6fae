#include <fmt/format.h>

#include "apps/commands.hpp"
#include "libconsistency/external/backends.hpp"
#include "libconsistency/external/resources.hpp"
#include "libconsistency/io/bytes.hpp"

namespace consistency::app {
namespace {

/// A new folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "consistency-module-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw CannotTest("a temporary folder cannot be made.");
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

/// Python writes a spec for the two files, which then runs like any other.
Status run(const ModuleArguments& arguments, const Catalogue& catalogue) {
  const TemporaryFolder folder;
  Names own = arguments.options;
  own.insert(own.begin(), {arguments.problem, arguments.solution});
  external::Command writer{{external::interpreter_of({}),
                            external::resource("python/consistency_check/worker/__main__.py"),
                            "module", folder.path()}};
  writer.words.insert(writer.words.end(), own.begin(), own.end());
  const auto [succeeded, output] = external::run_to_end(writer);
  if (!succeeded) {
    const std::filesystem::path mistake = folder.path() + "/mistake.txt";
    if (exists(mistake)) throw BadInput(io::read_file(mistake));
    throw CannotTest(std::string(trim(output)));
  }

  CheckArguments check = arguments.check;
  check.specs = {folder.path() + "/spec.json"};
  own.insert(own.begin(), {check.program, "module"});
  for (std::string& word : own) word = shell_word(word);
  check.module = {arguments.solution, fmt::format("{}", fmt::join(own, " "))};
  return run(check, catalogue);
}

}  // namespace consistency::app
