#pragma once

#include <atomic>

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/report/report.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

struct SweepOptions {
  Seed first_seed = 0;
  std::uint64_t seed_count = 1;
  unsigned jobs = 1;
  int repeats = 1;
  bool fail_fast = false;
  const std::atomic<bool>* interrupted = nullptr;
};

/// Runs one case over its seeds. What could not be done is in the report's problems, not thrown.
/// The report does not depend on the number of jobs.
CaseReport sweep(const Spec& spec, const Catalogue& catalogue, const SweepOptions& options);

/// Throws BadInput where running the case would: for its size, or for the values that it draws.
void check_runnable(const Spec& spec);

}  // namespace consistency
