#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apps/commands.hpp"
#include "libconsistency/external/backends.hpp"
#include "libconsistency/external/resources.hpp"
#include "libconsistency/external/simulator.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/temporary_folder.hpp"

namespace consistency::app {

/// Python writes a spec for the two files, which then runs like any other.
Status run(const ModuleArguments& arguments, const Catalogue& catalogue) {
  const io::TemporaryFolder folder;
  Names own = arguments.options;
  own.insert(own.begin(), {arguments.problem, arguments.solution});
  external::Command writer{{external::interpreter_of({}),
                            external::resource("python/consistency_check/worker/__main__.py"),
                            "module", folder.path()}};
  writer.words.insert(writer.words.end(), own.begin(), own.end());
  if (contains(own, "--device=cuda-sim") || (contains(own, "--device=gpu") && !external::has_gpu()))
    writer.environment = external::simulator_environment("", {});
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
  check.module = {arguments.solution, fmt::format("{}", fmt::join(own, " ")),
                  fmt::format("{} {}", io::read_file(arguments.problem), arguments.options)};
  return run(check, catalogue);
}

}  // namespace consistency::app
