#pragma once

#include "libconsistency/hunt/trial_runner.hpp"

namespace consistency::hunt {

/// Results that should have had the same bits, and did not. Each was within its bounds.
struct Variance {
  bool is_promised;
  std::string text;  ///< "output on ctx 0 changes from run to run, by up to 3 ULP"
  Failure failure;
};

struct Invariance {
  Names compared;
  bool has_batches = false;
  std::uint64_t runs = 0;
  std::vector<Variance> variances;
};

/// Compares a run with its repeats, and the first row's result in batches of several sizes.
Invariance check_invariance(TrialRunner& runner, const Trial& baseline);

}  // namespace consistency::hunt
