#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/report/report.hpp"
#include "libconsistency/run/checks.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

using Clock = std::chrono::steady_clock;

/// Which seeds a sweep runs, and how.
struct SweepOptions {
  Seed first_seed = 0;
  std::uint64_t seed_count = 1;
  unsigned jobs = 1;
  int repeats = 1;
  bool fail_fast = false;
  const std::atomic<bool>* interrupted = nullptr;
  /// No seed starts after this time, except that the first always runs.
  Clock::time_point deadline = Clock::time_point::max();
  ReportExtras extras = {};
  /// Every result and gradient of every context must be compared and decided.
  bool strict = false;
  /// Sees the summary of the next few seeds, in the order of the seeds, on one thread at a time.
  std::function<void(const SweepSummary&)> on_progress = nullptr;
  Activity* activity = nullptr;  ///< Follows the seeds of one thread.
};

/// Runs one case over its seeds. What could not be done is in the report's problems, not thrown.
/// The report does not depend on the number of jobs, except after a fault that disables the device.
class Sweep {
 public:
  /// The arguments must outlive it.
  Sweep(const Spec& spec, const Catalogue& catalogue, const SweepOptions& options);

  CaseReport run();
  /// For another thread, which is about to end the process: the report of the seeds that have
  /// finished. A kernel cannot be stopped, so `run` is left waiting for good.
  CaseReport cut_short();

 private:
  void run_seeds(const std::vector<int>& contexts);

  const Spec& spec_;
  const Catalogue& catalogue_;
  const SweepOptions& options_;
  std::mutex mutex_;  ///< For the report.
  CaseReport report_;
};

inline CaseReport sweep(const Spec& spec, const Catalogue& catalogue, const SweepOptions& options) {
  return Sweep(spec, catalogue, options).run();
}

/// Runs `action`, and turns BadInput, CannotTest or running out of memory into a Problem.
std::optional<Problem> problem_in(const std::function<void()>& action);

/// Throws BadInput where running the case would: for its size, or for the values that it draws.
void check_runnable(const Spec& spec);

/// Returns the indices of the contexts that can run here. Describes every context in `report`, and
/// adds a problem for each that cannot run and is not optional.
std::vector<int> survey_contexts(const Spec& spec, const Catalogue& catalogue, CaseReport& report);

/// The most that one seed in flight should take, even if it fails and must be explained. What a
/// user's kernel or a library allocates for itself is not counted.
std::uint64_t estimated_bytes(const Spec& spec);

/// Throws BadInput where one seed would take more than `limit` bytes.
void require_memory(const Spec& spec, std::uint64_t limit);

}  // namespace consistency
