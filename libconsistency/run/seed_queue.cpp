#include "libconsistency/run/seed_queue.hpp"

#include <fmt/format.h>

namespace consistency {

Problem interruption_after(std::uint64_t seeds) {
  return {Problem::Kind::interrupted, fmt::format("interrupted after {}.", counted(seeds, "seed"))};
}

std::optional<SeedQueue::Batch> SeedQueue::take(std::uint64_t count) {
  std::unique_lock lock(mutex_);
  // Limit the backlog, or one slow seed would let the results of all the others pile up behind it.
  has_room_.wait(lock,
                 [&] { return is_stopped_ || waiting_.size() < std::size_t{16} * options_.jobs; });
  const std::uint64_t left = options_.seed_count - taken_;
  if (is_stopped_ || is_interrupted() || left == 0 ||
      (taken_ > 0 && Clock::now() >= options_.deadline))
    return {};
  Batch batch{options_.first_seed + taken_, std::min(count, left / options_.jobs / 2 + 1)};
  taken_ += batch.count;
  return batch;
}

void SeedQueue::finish(Batch batch) {
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(batch.first, std::move(batch));
  while (!is_stopped_ && !waiting_.empty() &&
         waiting_.begin()->first == options_.first_seed + report_.summary.runs) {
    Batch next = std::move(waiting_.extract(waiting_.begin()).mapped());
    is_stopped_ = next.problem || (options_.fail_fast && next.summary.failed > 0);
    is_unable_to_test_ = next.problem && next.problem->kind == Problem::Kind::cannot_test;
    if (options_.on_progress) options_.on_progress(next.summary);
    report_.summary.merge(std::move(next.summary));
    if (next.problem) report_.problems.push_back(*next.problem);
  }
  has_room_.notify_all();
}

void SeedQueue::close() {
  if (!is_stopped_ && is_interrupted() && report_.summary.runs < options_.seed_count)
    report_.problems.push_back(interruption_after(report_.summary.runs));

  // A crash on one seed can disable the device for an earlier seed that is still running. That
  // stops the merging, so the crash is added here.
  if (!is_unable_to_test_) return;
  for (auto& [first, batch] : waiting_) {
    if (std::ranges::count(batch.summary.failures, "crashed", &Failure::guard) == 0) continue;
    SweepSummary failures;
    failures.failed = batch.summary.failed;
    failures.failing = batch.summary.failing;
    failures.failures = std::move(batch.summary.failures);
    failures.groups = batch.summary.groups;
    report_.summary.merge(std::move(failures));
  }
}

}  // namespace consistency
