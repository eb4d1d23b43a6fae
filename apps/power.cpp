#include <fmt/format.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/spec_files.hpp"
#include "libconsistency/power/report.hpp"
#include "libconsistency/run/sweep.hpp"

namespace consistency::app {
namespace {

/// Every seed's results stay in memory, and far fewer seeds than this are enough.
constexpr std::uint64_t max_power_seeds = 10'000;

power::PowerReport measure_file(const std::string& file, const PowerArguments& arguments,
                                const Catalogue& catalogue) {
  SpecFile source(file);
  const auto load = [&](Overrides changes) {
    changes.contexts = arguments.overrides.contexts;
    changes.max_memory = arguments.overrides.max_memory;
    changes.edges |= arguments.overrides.edges;
    if (!changes.tolerance) changes.tolerance = arguments.overrides.tolerance;
    std::vector<Spec> cases = source.cases(catalogue, changes);
    if (!arguments.matrix_case) return cases;
    source.require_case(*arguments.matrix_case, cases.size());
    return std::vector{std::move(cases[*arguments.matrix_case])};
  };

  const std::vector<Spec> cases = load({});
  for (const Spec& spec : cases) {
    check_runnable(spec);
    if (!spec.program.has_reference())
      throw CannotTest(file + R"(: faults are planted in a definition. Add a "reference".)");
  }
  const std::optional<Seed> own = cases.front().seed;
  const SeedRange seeds =
      arguments.seeds.value_or(own ? SeedRange{*own, 1} : SeedRange{0, power::usual_seed_count});
  power::PowerReport power =
      power::measure(load, catalogue, {seeds.first, seeds.count, arguments.jobs});
  if (power.trials.empty())
    throw CannotTest(file + ": every tensor is empty, so no fault could be planted.");
  power.file = file;
  return power;
}

}  // namespace

Status run(const PowerArguments& arguments, const Catalogue& catalogue) {
  if (arguments.seeds && arguments.seeds->count > max_power_seeds)
    throw BadInput(fmt::format("--seeds: power takes at most {} seeds.", max_power_seeds));
  Status status = Status::pass;
  std::vector<power::PowerReport> powers;
  for (const std::string& file : find_spec_files(arguments.specs)) {
    try {
      powers.push_back(measure_file(file, arguments, catalogue));
      if (!arguments.json)
        print((powers.size() > 1 ? "\n" : "") + text_report(powers.back(), wants_colour()));
    } catch (const BadInput& error) {
      notify(error.what());
      status = Status::bad_input;
    } catch (const CannotTest& error) {
      notify(error.what());
      if (status == Status::pass) status = Status::could_not_test;
    }
  }
  if (arguments.json) print(json_report(powers));
  return status;
}

}  // namespace consistency::app
