#pragma once

#include <set>

#include "apps/console.hpp"
#include "apps/progress.hpp"

namespace consistency::app {

/// What a check prints while it runs: the progress bar, notices, problems, and under --quiet the
/// failing seeds. It takes the bar off the screen before anything else. Any thread may use it.
class LiveOutput {
 public:
  explicit LiveOutput(bool lists_failing_seeds) : lists_failing_seeds_(lists_failing_seeds) {}

  /// Reports more finished seeds. `done` is the fraction of the whole run that is over. Returns
  /// false if writing to standard output fails.
  bool advance(const SweepSummary& more, double done);
  void say(std::string_view message);
  void say_problems(const CaseReport& report);
  /// Says that something which was asked for could not be written.
  void lose_output(const BadInput& error);
  void finish();

  /// Null where nobody would see it.
  Activity* activity() { return progress_.is_on_terminal() ? &activity_ : nullptr; }
  void show_activity();

  bool has_lost_output() const { return has_lost_output_; }

 private:
  bool lists_failing_seeds_;
  std::recursive_mutex mutex_;
  Activity activity_;
  Progress progress_;
  ProblemLog problems_;
  std::set<Seed> listed_;  ///< So that a seed which fails in several cases is printed once.
  bool has_lost_output_ = false;
};

}  // namespace consistency::app
