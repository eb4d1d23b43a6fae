#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/spec_files.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/run/sweep.hpp"

namespace consistency::app {
namespace {

std::atomic<bool> interrupted = false;

/// The first signal ends the run after the seeds in hand, with a report. A second ends it at once.
void finish_early_on_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

/// Under 2^31, so that NumPy and MXNet take it too.
Seed fresh_seed() {
  auto bits = static_cast<Seed>(std::chrono::steady_clock::now().time_since_epoch().count());
  return (getentropy(&bits, sizeof bits) == 0 ? bits >> 1 : bits) % (Seed{1} << 31);
}

/// Checked before the run, so that a long sweep is not lost to a typing error.
void check_report_path(const std::filesystem::path& path) {
  if (path.extension() != ".json") {
    throw BadInput(fmt::format("--report: \"{}\" must end in .json.", path.string()));
  }
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (access(folder.c_str(), W_OK) != 0) {
    throw BadInput(
        fmt::format("--report: the folder {} is missing or cannot be written.", folder.string()));
  }
}

class CheckRun {
 public:
  CheckRun(const CheckArguments& arguments, const Catalogue& catalogue)
      : arguments_(arguments), catalogue_(catalogue) {}

  std::vector<CaseReport> run() {
    for (const std::string& file : find_spec_files(arguments_.specs)) {
      try {
        run_file(file);
      } catch (const BadInput& error) {
        add({.file = file, .problems = {{true, error.what()}}});
      } catch (const CannotTest& error) {
        add({.file = file, .problems = {{false, error.what()}}});
      }
      if (is_over()) break;
    }
    if (interrupted && reports_.back().problems.empty())
      reports_.back().problems.push_back({false, "interrupted."});
    return std::move(reports_);
  }

 private:
  bool is_over() const {
    return interrupted || (arguments_.fail_fast && !reports_.back().tally.failing.empty());
  }

  void run_file(const std::string& file) {
    const SpecFile source(file);
    const std::vector<Spec> specs = source.cases(catalogue_, arguments_.overrides);
    source.require_case(arguments_.matrix_case.value_or(0), specs.size());
    if (arguments_.require_gpu) {
      const Availability device = catalogue_.find_backend("cuda")->availability();
      if (!device.available) throw CannotTest("--require-gpu is set, but " + device.detail + ".");
    }
    for (std::size_t index = 0; index < specs.size(); ++index) {
      if (arguments_.matrix_case.value_or(index) != index) continue;
      const SeedRange seeds = seeds_for(specs[index]);
      CaseReport report = sweep(specs[index], catalogue_,
                                {seeds.first, seeds.count, arguments_.jobs, arguments_.repeats,
                                 arguments_.fail_fast, &interrupted});
      report.file = file;
      if (!report.matrix_cell.empty()) report.matrix_index = index;
      report.command = command_for(report);
      add(std::move(report));
      if (is_over()) return;
    }
  }

  /// Says each problem at once, and once.
  void add(CaseReport report) {
    for (const Problem& problem : report.problems) {
      const std::string message =
          problem.is_bad_input ? problem.message : report.file + ": " + problem.message;
      if (said_.insert(message).second) notify(message);
    }
    reports_.push_back(std::move(report));
  }

  SeedRange seeds_for(const Spec& spec) {
    if (arguments_.seeds) return *arguments_.seeds;
    if (spec.seed) return {*spec.seed, 1};
    if (!fresh_seed_) {
      fresh_seed_ = fresh_seed();
      // Said before the run too, in case a kernel takes the process down.
      notify(fmt::format("no seed was given, so using --seed {}", *fresh_seed_));
    }
    return {*fresh_seed_, 1};
  }

  std::string command_for(const CaseReport& report) const {
    Names words{arguments_.program, report.file};
    if (report.matrix_index)
      words.insert(words.end(), {"--case", std::to_string(*report.matrix_index)});
    for (const std::string& context : arguments_.overrides.contexts)
      words.insert(words.end(), {"--context", context});
    if (arguments_.overrides.tolerance)
      words.insert(words.end(), {"--tolerance", *arguments_.overrides.tolerance});
    if (arguments_.overrides.edges) words.emplace_back("--edges");
    if (arguments_.repeats > 1)
      words.insert(words.end(), {"--repeat", std::to_string(arguments_.repeats)});
    if (arguments_.require_gpu) words.emplace_back("--require-gpu");
    for (std::string& word : words) word = shell_word(word);
    return fmt::format("{}", fmt::join(words, " "));
  }

  const CheckArguments& arguments_;
  const Catalogue& catalogue_;
  std::vector<CaseReport> reports_;
  std::optional<Seed> fresh_seed_;
  std::set<std::string> said_;
};

}  // namespace

Status run(const CheckArguments& arguments, const Catalogue& catalogue) {
  if (arguments.report) check_report_path(*arguments.report);
  finish_early_on_signals();
  const std::vector<CaseReport> reports = CheckRun(arguments, catalogue).run();

  // Standard output may be a pipe that closes, and the file must not depend on that.
  Status status = status_of(reports);
  try {
    if (arguments.report) io::write_file(*arguments.report, json_report(reports));
  } catch (const BadInput& error) {
    notify(error.what());
    status = Status::bad_input;
  }
  print(arguments.json ? json_report(reports) : text_report(reports, wants_colour()));
  return status;
}

}  // namespace consistency::app
