#pragma once

#include <condition_variable>
#include <mutex>

#include "libconsistency/run/sweep.hpp"

namespace consistency {

/// Hands out batches of seeds to threads, and folds their results into the report in seed order.
class SeedQueue {
 public:
  struct Batch {
    Seed first;
    std::uint64_t count;
    SweepSummary summary = {};
    std::optional<Problem> problem = {};  ///< With the seed after those in the summary.
  };

  SeedQueue(const SweepOptions& options, CaseReport& report) : options_(options), report_(report) {}

  /// Up to `count` seeds, or none once the sweep is over.
  std::optional<Batch> take(std::uint64_t count);
  void finish(Batch batch);

  /// Once no thread is left.
  void close();

 private:
  bool is_interrupted() const { return options_.interrupted != nullptr && *options_.interrupted; }

  const SweepOptions& options_;
  CaseReport& report_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::uint64_t taken_ = 0;
  std::map<Seed, Batch> waiting_;  ///< For an earlier one.
  bool is_stopped_ = false;
  bool is_unable_to_test_ = false;  ///< Which is what stopped it.
};

}  // namespace consistency
