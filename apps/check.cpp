#include <fmt/core.h>
#include <unistd.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/digest.hpp"
#include "apps/filter.hpp"
#include "apps/outputs.hpp"
#include "apps/progress.hpp"
#include "apps/signals.hpp"
#include "apps/spec_files.hpp"
#include "libconsistency/power/suggestion.hpp"
#include "libconsistency/replay/save.hpp"
#include "libconsistency/report/merge.hpp"
#include "libconsistency/run/command.hpp"

namespace consistency::app {
namespace {

/// Under 2^31, so that NumPy and MXNet take it too.
Seed fresh_seed() {
  auto bits = static_cast<Seed>(Clock::now().time_since_epoch().count());
  return (getentropy(&bits, sizeof bits) == 0 ? bits >> 1 : bits) % (Seed{1} << 31);
}

void check_save_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0)
    throw BadInput(fmt::format("--save: the folder \"{}\" cannot be made or written.", folder));
}

class CheckRun {
 public:
  CheckRun(const CheckArguments& arguments, const Catalogue& catalogue)
      : arguments_(arguments), catalogue_(catalogue) {}

  std::vector<CaseReport> run() {
    for (const std::string& file : find_spec_files(arguments_.specs)) files_.emplace_back(file);
    // Time is shared out by case, and only a first reading can count those.
    if (arguments_.duration) cases_left_ = count_cases();
    for (SpecFile& file : files_) {
      if (const auto problem = problem_in([&] { run_file(file); }))
        add({.file = file.path(), .problems = {*problem}, .shard = arguments_.shard});
      file.forget();
      ++files_done_;
      if (is_over()) break;
    }
    progress_.clear();
    if (reports_.empty()) throw BadInput("--filter: no case matches, so nothing would be checked.");
    if (std::ranges::all_of(reports_, &CaseReport::is_idle))
      notify(
          "no seed falls to this shard, so it tested nothing. Its report is still needed for "
          "merge.");
    return std::move(reports_);
  }

  /// Whether something that was asked for could not be written.
  bool has_lost_output() const { return has_lost_output_; }

 private:
  bool is_over() const {
    if (reports_.empty()) return false;
    const CaseReport& last = reports_.back();
    return (arguments_.fail_fast && last.tally.failed > 0) || last.has(Problem::Kind::interrupted);
  }

  std::size_t count_cases() {
    std::size_t count = 0;
    for (SpecFile& file : files_) {
      try {
        const std::vector<Spec> specs = file.cases(catalogue_, arguments_.overrides);
        for (std::size_t i = 0; i < specs.size(); ++i)
          count += is_chosen(arguments_, file.path(), specs[i], i) ? 1 : 0;
      } catch (const BadInput&) {
        // The run will report it.
      }
    }
    return count;
  }

  void run_file(SpecFile& file) {
    const std::vector<Spec> specs = file.cases(catalogue_, arguments_.overrides);
    file.require_case(arguments_.matrix_case.value_or(0), specs.size());
    if (arguments_.require_gpu) {
      const Availability device = catalogue_.find_backend("cuda")->availability();
      if (!device.available) throw CannotTest("--require-gpu is set, but " + device.detail + ".");
    }
    for (std::size_t index = 0; index < specs.size() && !is_over(); ++index) {
      if (is_chosen(arguments_, file.path(), specs[index], index))
        run_case(file.path(), specs, index);
    }
  }

  void run_case(const std::string& file, const std::vector<Spec>& specs, std::size_t index) {
    const Spec& spec = specs[index];
    if (arguments_.suggests_tolerance && spec.contexts.size() < 2)
      spec.source->find("contexts")
          ->fail(
              "--suggest-tolerance compares pairs. Add the context that your test compares with, "
              "such as \"cpu:f64\".");
    const SeedRange seeds = seeds_for(spec);
    SweepOptions options = options_for(seeds);
    std::uint64_t runs = 0;
    options.watch = [&](const Tally& more) {
      const double of_case =
          static_cast<double>(runs += more.runs) / static_cast<double>(options.seed_count);
      watch(more, (static_cast<double>(index) + of_case) / static_cast<double>(specs.size()));
    };

    CaseReport report =
        options.seed_count > 0 ? sweep(spec, catalogue_, options) : empty_report(spec, options);
    place_in_file(report, file, index, arguments_.program, arguments_.overrides);
    if (arguments_.require_gpu) report.command += " --require-gpu";

    if (const auto& shard = arguments_.shard)
      report.shard = {shard->index, shard->count, digest_of(arguments_, spec, seeds),
                      options.seed_count, arguments_.fail_fast};
    if (report.has(Problem::Kind::interrupted))
      note_the_rest(report, options, index + 1 < specs.size() && !arguments_.matrix_case);
    if (arguments_.suggests_tolerance && report.tally.runs > 0) suggest_tolerance(spec, report);
    if (arguments_.save) save(spec, report);
    add(std::move(report));
  }

  SeedRange seeds_for(const Spec& spec) {
    SeedRange seeds = arguments_.seeds.value_or(SeedRange{spec.seed.value_or(0), 1});
    if (!arguments_.seeds && !spec.seed) {
      if (arguments_.shard)
        spec.source->fail(
            "with --shard, each shard would pick another seed. Give --seeds or --seed.");
      if (!fresh_seed_) {
        fresh_seed_ = fresh_seed();
        // Said before the run too, in case a kernel takes the process down.
        say(fmt::format("no seed was given, so using --seed {}", *fresh_seed_));
      }
      seeds.first = *fresh_seed_;
    }
    if (arguments_.is_open_ended && !spec.seed_fixed_by)
      seeds.count = std::max<Seed>(UINT64_MAX - seeds.first, 1);
    return seeds;
  }

  SweepOptions options_for(SeedRange seeds) {
    SweepOptions options{seeds.first,        seeds.count,          arguments_.jobs,
                         arguments_.repeats, arguments_.fail_fast, &interrupted_};
    options.extras = {shows_maps(arguments_.outputs), arguments_.save.has_value(),
                      arguments_.suggests_tolerance};
    if (arguments_.shard) {
      const auto [offset, count] = share_of(*arguments_.shard, reports_.size(), seeds.count);
      options.first_seed += offset;
      options.seed_count = count;
    }
    if (arguments_.duration) {
      const auto share = time_left() / std::max<std::size_t>(cases_left_--, 1);
      options.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(share);
    }
    return options;
  }

  std::chrono::duration<double> time_left() const {
    return *arguments_.duration - (Clock::now() - start_);
  }

  void watch(const Tally& more, double done_of_file) {
    double done =
        (static_cast<double>(files_done_) + done_of_file) / static_cast<double>(files_.size());
    if (arguments_.duration)
      done = std::clamp(1 - time_left() / *arguments_.duration, arguments_.is_open_ended ? 0 : done,
                        1.0);
    progress_.advance(more, done);
    if (!arguments_.outputs.is_quiet || has_lost_output_) return;
    try {
      for (const Seed seed : more.failing) {
        if (printed_.contains(seed)) continue;
        if (printed_.size() < Tally::most_listed_seeds) printed_.insert(seed);
        progress_.clear();
        print(fmt::format("{}\n", seed));
      }
    } catch (const BadInput& error) {
      lose_output(error);
      interrupted_ = true;
    }
  }

  void note_the_rest(CaseReport& report, const SweepOptions& options, bool has_later_cases) const {
    std::string& message = report.problems.back().message;
    if (report.shard) {
      message += " Run this shard again.";
      return;
    }
    const Seed end = options.first_seed + options.seed_count;
    report.resume =
        fmt::format("{} --seeds {}..{}", report.command, options.first_seed + report.tally.runs,
                    end == UINT64_MAX ? "" : std::to_string(end));
    if (arguments_.duration)
      report.resume += fmt::format(" --for {:.0f}s", std::max(time_left().count(), 1.0));
    if (arguments_.fail_fast) report.resume += " --fail-fast";
    if (arguments_.save) report.resume += " --save " + shell_word(*arguments_.save);
    message += " To continue: " + report.resume;
    if (has_later_cases || files_done_ + 1 < files_.size())
      message += "\nThe cases after this one did not start.";
  }

  void suggest_tolerance(const Spec& spec, CaseReport& report) const {
    report.suggestion = report.tally.tolerance_stats.suggest(arguments_.flake_rate);
    const std::uint64_t seeds = std::min<std::uint64_t>(report.tally.runs, 5);
    const std::optional<Problem> problem = problem_in([&] {
      power::add_misses(*report.suggestion, spec, report.contexts, catalogue_,
                        {report.first_seed, seeds, arguments_.jobs});
    });
    if (problem)
      report.suggestion->remark = problem->message.substr(0, problem->message.find('\n'));
  }

  void save(const Spec& spec, CaseReport& report) {
    try {
      for (const replay::Saved& saved : replay::save_failures(spec, report, *arguments_.save)) {
        say(fmt::format("saved {}{}", saved.spec.string(),
                        saved.needs_its_context
                            ? ", which needs its context: a recording cannot show this failure"
                            : ""));
      }
    } catch (const BadInput& error) {
      lose_output(error);
    }
    for (Failure& failure : report.tally.failures) failure.evidence.reset();
  }

  void lose_output(const BadInput& error) {
    say(error.what());
    has_lost_output_ = true;
  }

  void say(std::string_view message) {
    progress_.clear();
    notify(message);
  }

  void add(CaseReport report) {
    if (!report.problems.empty()) progress_.clear();
    problems_.say(report);
    reports_.push_back(std::move(report));
  }

  const CheckArguments& arguments_;
  const Catalogue& catalogue_;
  std::atomic<bool>& interrupted_ = catch_interruptions();
  Clock::time_point start_ = Clock::now();
  std::vector<SpecFile> files_;
  std::size_t files_done_ = 0;
  std::size_t cases_left_ = 0;
  std::vector<CaseReport> reports_;
  std::optional<Seed> fresh_seed_;
  std::set<Seed> printed_;  ///< So that a seed which fails in several cases is printed once.
  ProblemLog problems_;
  Progress progress_;
  bool has_lost_output_ = false;
};

}  // namespace

Status run(const CheckArguments& arguments, const Catalogue& catalogue) {
  check_outputs(arguments.outputs);
  if (arguments.save) check_save_folder(*arguments.save);
  CheckRun check(arguments, catalogue);
  const Status status = deliver(arguments.outputs, check.run());
  return check.has_lost_output() ? Status::bad_input : status;
}

}  // namespace consistency::app
