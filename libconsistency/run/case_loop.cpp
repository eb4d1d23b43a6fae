#include "libconsistency/run/case_loop.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace consistency {

namespace {

/// Gives `work()`, and meanwhile does not hold the lock.
template <class Work>
auto unlocked(std::unique_lock<std::mutex>& lock, const Work& work) {
  const auto lock_again = [](std::unique_lock<std::mutex>* held) { held->lock(); };
  lock.unlock();
  const std::unique_ptr<std::unique_lock<std::mutex>, decltype(lock_again)> at_exit(&lock);
  return work();
}

}  // namespace

void CaseLoop::run_file(const std::string& file, const std::function<std::vector<Spec>()>& read) {
  std::unique_lock lock(mutex_);
  file_ = file;
  const std::optional<Problem> problem = problem_in([&] {
    const std::vector<Spec> specs = unlocked(lock, read);
    for (std::size_t index = 0; index < specs.size() && !is_over; ++index)
      run_case({file, specs[index], index, specs.size()}, lock);
  });
  if (problem) add({.file = file, .problems = {*problem}});
}

void CaseLoop::run_case(const Case& one, std::unique_lock<std::mutex>& lock) {
  const std::optional<SweepOptions> options = options_for(one);
  if (!options) return;
  Sweep sweep(one.spec, catalogue_, *options);
  const Running running{one, *options, sweep};
  running_ = &running;
  CaseReport report = unlocked(lock, [&] { return sweep.run(); });
  running_ = nullptr;
  finish_case(running, std::move(report));
}

void CaseLoop::cut_short() {
  mutex_.lock();
  is_cut_short = true;
  if (is_over) return;
  std::optional<Problem> problem{
      {Problem::Kind::interrupted, "interrupted while its files were read."}};
  if (running_ != nullptr)
    problem = problem_in([&] { finish_case(*running_, running_->sweep.cut_short()); });
  if (problem) add({.file = file_, .problems = {*problem}});
}

void CaseLoop::finish_case(const Running& running, CaseReport report) {
  place_in_file(report, running.one.file, running.one.index, program_, overrides_);
  if (complete) complete(running.one, running.options, report);
  is_over = (running.options.fail_fast && report.summary.failed > 0) ||
            report.has(Problem::Kind::interrupted);
  add(std::move(report));
}

void CaseLoop::add(CaseReport report) {
  if (on_report) on_report(report);
  reports.push_back(std::move(report));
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
  if (overrides.sample > 0)
    words.insert(words.end(), {"--sample", std::to_string(overrides.sample)});
  if (report.strict) words.emplace_back("--strict");
  if (overrides.max_memory)
    words.insert(words.end(), {"--max-memory", std::to_string(*overrides.max_memory)});
  if (report.repeats > 1) words.insert(words.end(), {"--repeat", std::to_string(report.repeats)});
  for (std::string& word : words) word = shell_word(word);
  report.command = fmt::format("{}", fmt::join(words, " "));
}

}  // namespace consistency
