#include "apps/live_output.hpp"

#include <fmt/core.h>

namespace consistency::app {

bool LiveOutput::advance(const SweepSummary& more, double done) {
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
  progress_.clear();
  notify(message);
}

void LiveOutput::say_problems(const CaseReport& report) {
  if (!report.problems.empty()) progress_.clear();
  problems_.say(report);
}

void LiveOutput::lose_output(const BadInput& error) {
  say(error.what());
  has_lost_output_ = true;
}

}  // namespace consistency::app
