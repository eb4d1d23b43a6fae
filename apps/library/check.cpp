#include <consistency/check.hpp>

#include <ostream>

#include "libconsistency/external/resources.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/run/case_loop.hpp"
#include "ops/builtin.hpp"

namespace consistency {
namespace {

template <class ReadText>
CheckResult check(const std::string& file, ReadText read_text, const CheckOptions& options) {
  static const Catalogue catalogue = ops::builtin_catalogue();
  Overrides overrides{
      .contexts = options.contexts, .edges = options.edges, .sample = options.sample};
  if (!options.tolerance.empty()) overrides.tolerance = options.tolerance;
  external::add_resource_folder(options.resources);

  CaseLoop loop{catalogue, "consistency-check", overrides};
  loop.options_for = [&](const Case& one) {
    return SweepOptions{.first_seed = options.first_seed.value_or(one.spec.seed.value_or(0)),
                        .seed_count = options.seeds,
                        .jobs = options.jobs,
                        .strict = options.strict};
  };
  loop.run_file(file, [&] {
    if (options.seeds == 0 || options.jobs == 0)
      throw BadInput("seeds and jobs must each be at least 1.");
    if (options.sample < 0) throw BadInput("sample must be a count of elements, or 0 for all.");
    return read_specs(read_text(), file, catalogue, overrides);
  });
  return {static_cast<int>(status_of(loop.reports)), text_with_problems(loop.reports),
          json_report(loop.reports)};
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
