#pragma once

#include "libconsistency/hunt/base_case.hpp"
#include "libconsistency/run/sweep.hpp"

namespace consistency::hunt {

struct Options {
  Seed seed = 0;
  Clock::duration duration = Clock::duration::max();  ///< From the end of the first trial.
  std::optional<std::uint64_t> trials = {};
  bool is_open_ended = false;  ///< It goes on combining for as long as it may.
  std::set<Kind> skipped = {};
  bool is_large = false;
  SweepOptions sweep = {};  ///< For each trial, but for the seeds.
};

struct Outcome {
  enum class Verdict { passed, undecided, failed, refused, invalid, too_large };

  Verdict verdict;
  std::string reason = {};  ///< For a refusal, or for what made it too large.
  bool differs_by_rounding = false;

  bool has_failed() const { return verdict == Verdict::failed; }
  bool has_passed() const { return verdict == Verdict::passed || verdict == Verdict::undecided; }
};

/// Runs the trials of one hunt, and remembers how each went.
class TrialRunner {
 public:
  static constexpr double light_work = 1 << 16;
  static constexpr double most_work = 1 << 22;
  static constexpr double large_elements = 2'147'483'648.0;

  TrialRunner(const BaseCase& base, const Catalogue& catalogue, const Options& options)
      : base_(base), catalogue_(catalogue), options_(options) {}

  const BaseCase& base() const { return base_; }
  const Options& options() const { return options_; }

  /// Runs it, unless it has run before.
  const Outcome& outcome_of(const Trial& trial);
  bool has_run(const Trial& trial) const { return outcomes_.contains(trial); }
  void forget(const Trial& trial) { outcomes_.erase(trial); }
  /// Runs the trials in new processes, and gives how the last went.
  Outcome run_afresh(std::span<const Trial> trials, ReportExtras extras = {});
  /// Of the run that was made last.
  const CaseReport& last_report() const { return report_; }
  /// The trials that ran since the processes were last started afresh.
  const std::vector<Trial>& history() const { return history_; }
  /// For a kernel that keeps state: from now on, each trial gets new processes.
  void isolate_trials();
  /// The results of each context that can run, unjudged. Each call has another order of threads.
  std::map<int, Tensors> results_of(const Spec& spec, Seed seed);

  void start_clock();
  /// With `overtime`, it allows a little longer, in which to narrow down what was found.
  bool is_out_of_time(bool overtime = false) const;

 private:
  Outcome run(const Trial& trial, ReportExtras extras);
  void limit_calls(Spec& spec) const;
  Outcome judge(const Trial& trial, bool is_heavy);

  const BaseCase& base_;
  const Catalogue& catalogue_;
  const Options& options_;
  std::optional<Clock::time_point> start_;
  std::map<Trial, Outcome> outcomes_;
  std::vector<Trial> history_;
  CaseReport report_;
  Seed schedule_ = 0;
  bool isolates_ = false;
  bool returns_counts_ = false;  ///< Some kernel returns a number that is no status.
};

/// How many elements of each tensor are judged in a trial past 2^31 elements.
inline constexpr Index large_sample = 100'000;

}  // namespace consistency::hunt
