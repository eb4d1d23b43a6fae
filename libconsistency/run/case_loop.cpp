#include "libconsistency/run/case_loop.hpp"

#include <fmt/format.h>

namespace consistency {

void CaseLoop::run_file(const std::string& file, const std::function<std::vector<Spec>()>& read) {
  const auto add = [&](CaseReport report) {
    if (on_report) on_report(report);
    reports.push_back(std::move(report));
  };
  const std::optional<Problem> problem = problem_in([&] {
    const std::vector<Spec> specs = read();
    for (std::size_t index = 0; index < specs.size() && !is_over; ++index) {
      const Case one{file, specs[index], index, specs.size()};
      const std::optional<SweepOptions> options = options_for(one);
      if (!options) continue;
      CaseReport report = sweep(one.spec, catalogue, *options);
      place_in_file(report, file, index, program, overrides);
      if (complete) complete(one, *options, report);
      is_over = (options->fail_fast && report.summary.failed > 0) ||
                report.has(Problem::Kind::interrupted);
      add(std::move(report));
    }
  });
  if (problem) add({.file = file, .problems = {*problem}});
}

void place_in_file(CaseReport& report, const std::string& file, std::size_t index,
                   const std::string& program, const Overrides& overrides) {
  report.file = file;
  if (!report.matrix_cell.empty()) report.matrix_index = index;

  const bool looks_like_an_option = file.size() > 1 && file.starts_with('-');
  Names words{program, looks_like_an_option ? "./" + file : file};
  if (report.matrix_index) words.insert(words.end(), {"--case", std::to_string(index)});
  for (const std::string& context : overrides.contexts)
    words.insert(words.end(), {"--context", context});
  if (overrides.tolerance) words.insert(words.end(), {"--tolerance", *overrides.tolerance});
  if (overrides.edges) words.emplace_back("--edges");
  if (report.strict) words.emplace_back("--strict");
  if (overrides.max_memory)
    words.insert(words.end(), {"--max-memory", std::to_string(*overrides.max_memory)});
  if (report.repeats > 1) words.insert(words.end(), {"--repeat", std::to_string(report.repeats)});
  for (std::string& word : words) word = shell_word(word);
  report.command = fmt::format("{}", fmt::join(words, " "));
}

}  // namespace consistency
