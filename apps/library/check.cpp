#include <consistency/check.hpp>

#include <ostream>

#include "libconsistency/external/resources.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/run/command.hpp"
#include "libconsistency/run/sweep.hpp"
#include "ops/builtin.hpp"

namespace consistency {
namespace {

std::vector<CaseReport> run_cases(std::string_view text, const std::string& file,
                                  const CheckOptions& options) {
  static const Catalogue catalogue = ops::builtin_catalogue();
  if (options.seeds == 0 || options.jobs == 0)
    throw BadInput("seeds and jobs must each be at least 1.");
  external::add_resource_folder(options.resources);
  Overrides overrides{.contexts = options.contexts, .edges = options.edges};
  if (!options.tolerance.empty()) overrides.tolerance = options.tolerance;

  std::vector<CaseReport> reports;
  for (const Spec& spec : read_specs(text, file, catalogue, overrides)) {
    const Seed first_seed = options.first_seed.value_or(spec.seed.value_or(0));
    CaseReport report = sweep(spec, catalogue, {first_seed, options.seeds, options.jobs});
    place_in_file(report, file, reports.size(), "consistency-check", overrides);
    reports.push_back(std::move(report));
  }
  return reports;
}

template <class Read>
CheckResult check(const std::string& file, Read read, const CheckOptions& options) {
  std::vector<CaseReport> reports;
  if (const auto problem = problem_in([&] { reports = run_cases(read(), file, options); }))
    reports = {{.file = file, .problems = {*problem}}};
  return {static_cast<int>(status_of(reports)), text_with_problems(reports), json_report(reports)};
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const CheckResult& result) {
  return stream << result.text;
}

CheckResult check_file(const std::filesystem::path& file, const CheckOptions& options) {
  return check(
      file.string(), [&] { return io::read_file(file, 0, limits::spec_bytes + 1); }, options);
}

CheckResult check_text(std::string_view spec, const CheckOptions& options) {
  return check(
      "-", [&] { return spec; }, options);
}

}  // namespace consistency
