#include "libconsistency/report/merge.hpp"
#include "libconsistency/report/report.hpp"
#include "tests/fuzz/json_mutator.hpp"
#include "tests/fuzz/target.hpp"

// Reports that a NUL separates are the shards of one merge.
void consistency::fuzz::read(std::string_view bytes) {
  std::vector<ReportFile> files;
  for (std::size_t end = 0; end != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    end = bytes.find('\0');
    files.push_back({"report.json", read_report(bytes.substr(0, end), "report.json")});
  }
  const std::vector<CaseReport> cases = merge_shards(std::move(files));
  json_report(cases);
  junit_report(cases);
  github_report(cases);
  html_report(cases);
}
