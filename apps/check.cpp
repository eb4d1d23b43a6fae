#include <fmt/format.h>

#include <algorithm>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/live_output.hpp"
#include "apps/outputs.hpp"
#include "apps/schedule.hpp"
#include "apps/spec_files.hpp"
#include "apps/ticker.hpp"
#include "libconsistency/power/power.hpp"
#include "libconsistency/replay/save.hpp"

namespace consistency::app {
namespace {

std::size_t count_cases(std::span<SpecFile> files, const CheckArguments& arguments,
                        const Catalogue& catalogue) {
  std::size_t count = 0;
  for (SpecFile& file : files) {
    // A file that cannot be read is reported when its turn comes.
    problem_in([&] {
      const std::vector<Spec> specs = file.cases(catalogue, arguments.overrides);
      for (std::size_t i = 0; i < specs.size(); ++i)
        count += is_chosen(arguments, file.path(), specs[i], i) ? 1 : 0;
    });
  }
  return count;
}

/// A mistyped filter beside one that matches would leave cases out in silence.
void require_each_filter(std::span<SpecFile> files, const CheckArguments& arguments,
                         const Catalogue& catalogue) {
  Names unmatched = arguments.filters;
  for (SpecFile& file : files) {
    if (unmatched.empty()) return;
    // A file that cannot be read might have matched, and fails the run when its turn comes.
    const std::optional<Problem> problem = problem_in([&] {
      for (const Spec& spec : file.cases(catalogue, arguments.overrides))
        std::erase_if(unmatched, [&](const std::string& filter) {
          return matches(filter, file.path(), spec);
        });
    });
    if (problem) return;
  }
  if (!unmatched.empty())
    throw BadInput(
        fmt::format("--filter: no case matches \"{}\". Mend it, or remove it.", unmatched.front()));
}

std::vector<Spec> read_cases(SpecFile& file, const CheckArguments& arguments,
                             const Catalogue& catalogue) {
  std::vector<Spec> specs = file.cases(catalogue, arguments.overrides);
  file.forget();
  file.require_case(arguments.matrix_case.value_or(0), specs.size());
  if (arguments.require_gpu) {
    const Availability device = catalogue.find_backend("cuda")->availability();
    if (!device.available) throw CannotTest("--require-gpu is set, but " + device.detail + ".");
  }
  return specs;
}

void require_a_pair(const Spec& spec) {
  if (spec.contexts.size() >= 2) return;
  spec.source->find("contexts")
      ->fail(
          "--suggest-tolerance compares pairs. Add the context that your test compares with, such "
          "as \"cpu:f64\".");
}

void say_how_to_resume(CaseReport& report, const std::string& options, bool has_later_cases) {
  std::string& message =
      std::ranges::find(report.problems, Problem::Kind::interrupted, &Problem::kind)->message;
  if (report.shard) {
    message += " Run this shard again.";
    return;
  }
  report.resume = report.command + " " + options;
  message += " To continue: " + report.resume;
  if (has_later_cases) message += "\nThe cases after this one did not start.";
}

void suggest_tolerance(const Spec& spec, const CheckArguments& arguments,
                       const Catalogue& catalogue, CaseReport& report) {
  Suggestion suggestion = report.summary.tolerance_stats.suggest(arguments.flake_rate);
  const std::uint64_t seeds = std::min<std::uint64_t>(report.summary.runs, 5);
  const std::optional<Problem> problem = problem_in([&] {
    power::add_misses(suggestion, spec, report.contexts, catalogue,
                      {report.first_seed, seeds, arguments.jobs});
  });
  if (problem) suggestion.remark = problem->message.substr(0, problem->message.find('\n'));
  report.suggestion = std::move(suggestion);
}

void save_failures(const Spec& spec, const std::string& folder, CaseReport& report,
                   LiveOutput& live) {
  try {
    for (const replay::Saved& saved : replay::save_failures(spec, report, folder))
      live.say(saved.notice());
  } catch (const BadInput& error) {
    live.lose_output(error);
  }
  for (Failure& failure : report.summary.failures) failure.evidence.reset();
}

void complete_module_report(const CheckArguments& arguments, CaseReport& report) {
  const ModuleRun& module = arguments.module.value();
  report.command.replace(
      0, shell_word(arguments.program).size() + 1 + shell_word(report.file).size(), module.command);
  report.file = module.file;
  // A few problems have no other answer, and a solution that computes nothing would pass them.
  const auto passes_zeros = [](const Warning& warning) {
    return (warning.kind == Warning::Kind::all_zero ||
            warning.kind == Warning::Kind::zeros_would_pass) &&
           warning.tensor == "output";
  };
  if (report.summary.failed == 0 && report.problems.empty() &&
      std::ranges::any_of(report.summary.warnings, passes_zeros))
    report.problems.push_back(
        {Problem::Kind::undecided,
         "the problem's true output is zero, so this says nothing of the solution."});
}

Status conclude(const CheckArguments& arguments, std::span<const CaseReport> reports,
                LiveOutput& live) {
  live.finish();
  if (reports.empty()) throw BadInput("--filter: no case matches, so nothing would be checked.");
  if (std::ranges::all_of(reports, &CaseReport::is_idle))
    notify(
        "no seed falls to this shard, so it tested nothing. Its report is still needed for merge.");
  const Status status = deliver(arguments.outputs, reports);
  return live.has_lost_output() ? Status::bad_input : status;
}

/// Shows what a long seed is doing. After an interruption it gives the seeds in flight a moment,
/// and then reports without them and ends the process.
Ticker watch(CaseLoop& loop, const CheckArguments& arguments, const std::atomic<bool>& interrupted,
             LiveOutput& live) {
  constexpr std::chrono::milliseconds period{50};
  return {period, [&, ticks_of_grace = 6]() mutable {
            live.show_activity();
            if (!interrupted || --ticks_of_grace > 0) return;
            loop.cut_short();
            const int code = exit_code_of([&] { return conclude(arguments, loop.reports, live); },
                                          arguments.is_for_bisect);
            std::fflush(nullptr);
            std::_Exit(code);
          }};
}

std::vector<CaseReport> run_files(std::span<SpecFile> files, const CheckArguments& arguments,
                                  const Catalogue& catalogue, LiveOutput& live) {
  std::atomic<bool>& interrupted = catch_interruptions();
  // The seed is said before the run too, in case a kernel takes the process down.
  Schedule schedule(
      arguments, arguments.duration ? count_cases(files, arguments, catalogue) : 0,
      [&](Seed seed) { live.say(fmt::format("no seed was given, so using --seed {}", seed)); });
  std::size_t files_done = 0;

  CaseLoop loop{catalogue, arguments.program, arguments.overrides};
  loop.options_for = [&](const Case& one) -> std::optional<SweepOptions> {
    if (!is_chosen(arguments, one.file, one.spec, one.index)) return {};
    if (arguments.suggests_tolerance) require_a_pair(one.spec);
    SweepOptions options = schedule.next(one.spec, loop.reports.size());
    options.interrupted = &interrupted;
    options.activity = live.activity();
    options.extras = {shows_maps(arguments.outputs), arguments.save.has_value(),
                      arguments.suggests_tolerance};
    options.on_progress = [&, one, seeds = static_cast<double>(options.seed_count),
                           runs = 0.0](const SweepSummary& more) mutable {
      runs += static_cast<double>(more.runs);
      const double of_file =
          (static_cast<double>(one.index) + runs / seeds) / static_cast<double>(one.count);
      const double of_files =
          (static_cast<double>(files_done) + of_file) / static_cast<double>(files.size());
      if (!live.advance(more, schedule.share_done(of_files))) interrupted = true;
    };
    return options;
  };
  loop.complete = [&](const Case& one, const SweepOptions& options, CaseReport& report) {
    if (arguments.module) complete_module_report(arguments, report);
    if (arguments.require_gpu) report.command += " --require-gpu";
    report.shard = schedule.shard_of(one.spec, options);
    if (report.has(Problem::Kind::interrupted)) {
      const bool has_later_cases =
          (one.index + 1 < one.count && !arguments.matrix_case) || files_done + 1 < files.size();
      say_how_to_resume(report, schedule.resuming_options(options, report.summary.runs),
                        has_later_cases);
    }
    if (arguments.suggests_tolerance && report.summary.runs > 0 && !loop.is_cut_short)
      suggest_tolerance(one.spec, arguments, catalogue, report);
    if (arguments.save) save_failures(one.spec, *arguments.save, report, live);
  };
  loop.on_report = [&](CaseReport& report) {
    if (!report.shard) report.shard = arguments.shard;
    live.say_problems(report);
  };

  {
    const Ticker watcher = watch(loop, arguments, interrupted, live);
    for (; files_done < files.size() && !loop.is_over; ++files_done) {
      SpecFile& file = files[files_done];
      Activity::begin(live.activity(), "reading the spec and its files");
      loop.run_file(file.path(), [&] { return read_cases(file, arguments, catalogue); });
    }
  }
  return std::move(loop.reports);
}

}  // namespace

Status run(const CheckArguments& arguments, const Catalogue& catalogue) {
  check_outputs(arguments.outputs);
  if (arguments.save) check_save_folder(*arguments.save);
  std::vector<SpecFile> files;
  for (const std::string& file : find_spec_files(arguments.specs)) files.emplace_back(file);

  if (arguments.filters.size() > 1) require_each_filter(files, arguments, catalogue);

  LiveOutput live(arguments.outputs.is_quiet);
  return conclude(arguments, run_files(files, arguments, catalogue, live), live);
}

}  // namespace consistency::app
