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

  /// Erases the bar. Call it before printing anything else.
  void clear();

 private:
  bool is_on_terminal_;
  bool is_showing_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = start_;
  std::uint64_t runs_ = 0;
  std::uint64_t failed_ = 0;
};

}  // namespace consistency::app
