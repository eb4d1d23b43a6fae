#pragma once

#include "libconsistency/run/sweep.hpp"

namespace consistency::app {

/// A bar with the time left, on standard error. It shows only on a terminal, and only once the run
/// has taken a moment.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Counts more finished seeds. `done` is the fraction of the whole run that is over.
  void advance(const SweepSummary& more, double done);

  /// Shows what is going on, if no seed has finished for a while.
  void linger(const Activity& activity);

  bool is_on_terminal() const { return is_on_terminal_; }

  /// Erases the bar. Call it before printing anything else.
  void clear();

 private:
  void draw(double done, const std::string& words);

  bool is_on_terminal_;
  bool is_showing_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = start_;
  Clock::time_point advanced_ = start_;
  std::uint64_t runs_ = 0;
  std::uint64_t failed_ = 0;
};

}  // namespace consistency::app
