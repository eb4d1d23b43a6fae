#include <fmt/format.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/spec_files.hpp"
#include "libconsistency/backend/recorded_backend.hpp"
#include "libconsistency/replay/shrinker.hpp"
#include "libconsistency/report/failure_text.hpp"

namespace consistency::app {
namespace {

std::string size_text(const Spec& spec) {
  Index elements = 0;
  for (const TensorId id : spec.program.inputs)
    elements += element_count(spec.program.tensors[id].shape);
  return fmt::format("{} and {}", counted(spec.program.nodes.size(), "node"),
                     counted(elements, "input element"));
}

void print_smallest(const Spec& spec, const Failure& failure, const Catalogue& catalogue,
                    const SweepOptions& limits) {
  notify(fmt::format("shrinking seed {}: {}", failure.seed, failure_summary(failure)));
  replay::Shrinker shrinker(spec, failure, catalogue, limits);
  const std::string before = size_text(shrinker.spec());
  if (!shrinker.accept(shrinker.best()) && !shrinker.is_out_of_time())
    throw CannotTest(
        "the failure did not come back on the same inputs. If it varies from run to run, add "
        "--repeat.");
  print(replay::shrink(shrinker));
  notify(fmt::format("from {} to {}, in {}{}: {}", before, size_text(shrinker.spec()),
                     counted(shrinker.attempts(), "run"),
                     shrinker.is_out_of_time() ? " (stopped early; see --for)" : "",
                     failure_summary(shrinker.failure())));
}

}  // namespace

Status run(const ShrinkArguments& arguments, const Catalogue& catalogue) {
  constexpr std::uint64_t seeds_to_search = 100'000;
  const Names files = find_spec_files(arguments.specs);
  if (files.size() > 1)
    throw BadInput(fmt::format("shrink takes one spec, and this names {}.", files.size()));
  SpecFile file(files.front());
  std::vector<Spec> specs = file.cases(catalogue, arguments.overrides);
  file.require_case(arguments.matrix_case.value_or(0), specs.size());

  const auto duration = std::chrono::duration_cast<Clock::duration>(
      arguments.duration.value_or(std::chrono::minutes(5)));
  SweepOptions options{.jobs = arguments.jobs,
                       .repeats = arguments.repeats,
                       .fail_fast = true,
                       .interrupted = &catch_interruptions(),
                       .deadline = Clock::now() + duration,
                       .extras = {.evidence = true}};
  for (std::size_t index = 0; index < specs.size(); ++index) {
    Spec& spec = specs[index];
    if (arguments.matrix_case.value_or(index) != index) continue;
    if (std::ranges::count(spec.contexts, RecordedBackend::backend_name, &Context::backend) > 0)
      spec.source->find("contexts")
          ->fail("a recording cannot run on smaller inputs. Name the real context with --context.");
    spec.expectations.clear();
    const SeedRange seeds = arguments.seeds.value_or(
        spec.seed ? SeedRange{*spec.seed, 1} : SeedRange{0, seeds_to_search / specs.size() + 1});
    options.first_seed = seeds.first;
    options.seed_count = seeds.count;

    CaseReport report = sweep(spec, catalogue, options);
    if (const std::optional<Finding> gravest = gravest_finding({&report, 1})) {
      print_smallest(spec, *gravest->failure, catalogue, options);
      return Status::pass;
    }
    report.file = file.path();
    ProblemLog().say(report);
    if (!report.problems.empty()) return status_of({&report, 1});
  }
  throw CannotTest(
      "nothing failed, so there is nothing to shrink. Give a failing --seed, or --seeds to "
      "search.");
}

}  // namespace consistency::app
