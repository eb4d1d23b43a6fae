#include "libconsistency/hunt/hunt.hpp"

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/outputs.hpp"
#include "apps/spec_files.hpp"
#include "libconsistency/replay/save.hpp"
#include "libconsistency/run/case_loop.hpp"

namespace consistency::app {
namespace {

/// Hunts in the cases of spec files, and gathers their reports.
class HuntCommand {
 public:
  HuntCommand(const HuntArguments& arguments, const Catalogue& catalogue)
      : arguments_(arguments), catalogue_(catalogue), interrupted_(catch_interruptions()) {}

  Status run() {
    const Names files = find_spec_files(arguments_.specs);
    for (const std::string& file : files) {
      if (interrupted_) break;
      if (const auto problem = problem_in([&] { hunt_in(file, files.size()); }))
        add({.file = file, .problems = {*problem}});
    }
    const Status status = deliver(arguments_.outputs, reports_);
    return has_lost_output_ ? Status::bad_input : status;
  }

 private:
  hunt::Options options_for(const Spec& spec, std::size_t files, std::size_t cases) const {
    hunt::Options options{
        .seed = arguments_.seeds ? arguments_.seeds->first : spec.seed.value_or(0),
        .trials = arguments_.trials,
        .is_open_ended = arguments_.duration || arguments_.trials,
        .is_large = arguments_.is_large,
        .sweep = {.jobs = arguments_.jobs,
                  .repeats = arguments_.repeats,
                  .interrupted = &interrupted_,
                  .extras = {shows_maps(arguments_.outputs), arguments_.save.has_value()}}};
    if (arguments_.duration || !arguments_.trials) {
      const auto of_file =
          arguments_.duration ? *arguments_.duration / files : std::chrono::seconds(30);
      options.duration = std::chrono::duration_cast<Clock::duration>(of_file / cases);
    }
    for (const std::string& kind : arguments_.skipped)
      options.skipped.insert(static_cast<hunt::Kind>(std::ranges::find(hunt::kind_names, kind) -
                                                     hunt::kind_names.begin()));
    return options;
  }

  void hunt_in(const std::string& path, std::size_t files) {
    SpecFile file(path);
    const std::vector<Spec> specs = file.cases(catalogue_, arguments_.overrides);
    file.require_case(arguments_.matrix_case.value_or(0), specs.size());
    if (interrupted_)
      add({.file = path, .problems = {{Problem::Kind::interrupted, "interrupted."}}});
    for (std::size_t index = 0; index < specs.size() && !interrupted_; ++index) {
      if (arguments_.matrix_case.value_or(index) != index) continue;
      const Spec& spec = specs[index];
      const hunt::Options options =
          options_for(spec, files, arguments_.matrix_case ? 1 : specs.size());
      for (hunt::Result& result : hunt::hunt(spec, catalogue_, options, arguments_.program)) {
        CaseReport& report = result.report;
        report.name = spec.name;
        report.matrix_cell = spec.matrix_cell;
        place_in_file(report, path, index, arguments_.program, arguments_.overrides);
        if (report.hunt && interrupted_)
          report.problems.push_back({Problem::Kind::interrupted, "interrupted."});
        if (arguments_.save && result.spec) save(*result.spec, report);
        add(std::move(report));
      }
    }
  }

  void save(const Spec& spec, const CaseReport& report) {
    try {
      const Trigger& trigger = report.trigger.value();
      const Json specs = parse_json(trigger.spec, "a finding");
      std::vector<replay::Saved> saved;
      if (!specs.is(Json::Kind::list))
        saved = replay::save_failures(spec, report, arguments_.save.value());
      if (saved.empty()) saved = {replay::save_specs(specs, report, arguments_.save.value())};
      for (const replay::Saved& one : saved) notify(one.notice());
    } catch (const BadInput& error) {
      notify(error.what());
      has_lost_output_ = true;
    }
  }

  void add(CaseReport report) {
    problems_.say(report);
    reports_.push_back(std::move(report));
  }

  const HuntArguments& arguments_;
  const Catalogue& catalogue_;
  const std::atomic<bool>& interrupted_;
  ProblemLog problems_;
  std::vector<CaseReport> reports_;
  bool has_lost_output_ = false;
};

}  // namespace

Status run(const HuntArguments& arguments, const Catalogue& catalogue) {
  check_outputs(arguments.outputs);
  if (arguments.save) check_save_folder(*arguments.save);
  return HuntCommand(arguments, catalogue).run();
}

}  // namespace consistency::app
