#pragma once

#include <condition_variable>
#include <mutex>

#include "libconsistency/run/sweep.hpp"

namespace consistency {

/// Hands out batches of seeds to threads, and merges their results into the report in seed order.
/// Each sweep makes one, which its threads share. It holds the batches that finish out of order.
class SeedQueue {
 public:
  struct Batch {
    Seed first;
    std::uint64_t count;
    SweepSummary summary = {};
    std::optional<Problem> problem = {};  ///< Why the next seed could not be run.
  };

  /// `mutex` guards the report, and the queue too.
  SeedQueue(const SweepOptions& options, CaseReport& report, std::mutex& mutex)
      : options_(options), report_(report), mutex_(mutex) {}

  /// Up to `count` seeds, or none once the sweep is over.
  std::optional<Batch> take(std::uint64_t count);
  void finish(Batch batch);

  /// Call it once all the threads have finished, with the mutex held.
  void close();

 private:
  bool is_interrupted() const { return options_.interrupted != nullptr && *options_.interrupted; }

  const SweepOptions& options_;
  CaseReport& report_;
  std::mutex& mutex_;
  std::condition_variable has_room_;
  std::uint64_t taken_ = 0;
  std::map<Seed, Batch> waiting_;  ///< Finished batches that wait for an earlier one.
  bool is_stopped_ = false;
  bool is_unable_to_test_ = false;  ///< It stopped because a seed could not be tested.
};

Problem interruption_after(std::uint64_t seeds);

}  // namespace consistency
