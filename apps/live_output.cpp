#include "apps/live_output.hpp"

#include <fmt/format.h>

namespace consistency::app {

bool LiveOutput::advance(const SweepSummary& more, double done) {
  const std::scoped_lock lock(mutex_);
  progress_.advance(more, done);
  if (!lists_failing_seeds_ || has_lost_output_) return true;
  try {
    for (const Seed seed : more.failing) {
      if (listed_.contains(seed)) continue;
      if (listed_.size() < SweepSummary::most_listed_seeds) listed_.insert(seed);
      progress_.clear();
      print(fmt::format("{}\n", seed));
    }
    return true;
  } catch (const BadInput& error) {
    lose_output(error);
    return false;
  }
}

void LiveOutput::say(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  progress_.clear();
  notify(message);
}

void LiveOutput::say_problems(const CaseReport& report) {
  const std::scoped_lock lock(mutex_);
  if (!report.problems.empty()) progress_.clear();
  problems_.say(report);
}

void LiveOutput::finish() {
  const std::scoped_lock lock(mutex_);
  progress_.clear();
}

void LiveOutput::show_activity() {
  const std::scoped_lock lock(mutex_);
  progress_.linger(activity_);
}

void LiveOutput::lose_output(const BadInput& error) {
  say(error.what());
  has_lost_output_ = true;
}

}  // namespace consistency::app
