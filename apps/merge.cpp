#include "libconsistency/report/merge.hpp"

#include <fmt/format.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/outputs.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency::app {

Status run(const MergeArguments& arguments, const Catalogue& /*catalogue*/) {
  constexpr std::uint64_t longest_report = 1 << 28;
  check_outputs(arguments.outputs);
  std::vector<ReportFile> files;
  for (const std::string& file : arguments.reports) {
    const std::string text = io::read_file(file, 0, longest_report);
    if (text.size() == longest_report) io::reject(file, "is longer than a report may be, 256 MiB");
    files.push_back({file, read_report(text, file)});
  }

  const std::vector<CaseReport> reports = merge_shards(std::move(files));
  ProblemLog problems;
  for (const CaseReport& report : reports) problems.say(report);
  const Status status = deliver(arguments.outputs, reports);
  if (arguments.outputs.is_quiet) {
    for (const Seed seed : count_seeds(reports).failing) print(fmt::format("{}\n", seed));
  }
  return status;
}

}  // namespace consistency::app
