#include <fmt/format.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/spec_files.hpp"
#include "libconsistency/run/sweep.hpp"

namespace consistency::app {

Status run(const ValidateArguments& arguments, const Catalogue& catalogue) {
  Status status = Status::pass;
  for (const std::string& file : find_spec_files(arguments.specs)) {
    try {
      const std::vector<Spec> specs = SpecFile(file).cases(catalogue, arguments.overrides);
      for (const Spec& spec : specs) check_runnable(spec);
      print(fmt::format("{}: valid, {}\n", printable(file), counted(specs.size(), "case")));
    } catch (const BadInput& error) {
      notify(error.what());
      status = Status::bad_input;
    }
  }
  return status;
}

}  // namespace consistency::app
