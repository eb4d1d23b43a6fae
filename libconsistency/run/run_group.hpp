#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/bounds/context_result.hpp"
#include "libconsistency/run/draws.hpp"

namespace consistency {

/// A set of runs that must be in memory together, because they share inputs or are compared with
/// each other. It holds no tensors, and a Checker plans its groups once. Each seed works through
/// them in turn, and frees one group's runs before it starts the next.
struct RunGroup {
  /// One planned run: a context, and the formats that its inputs are rounded to.
  struct PlannedRun {
    int context;
    SourceFormats formats;

    bool operator==(const PlannedRun&) const = default;
  };

  std::vector<PlannedRun> planned_runs;
  /// The pairs to compare, as indices into `planned_runs`. The earlier context comes first.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;

  /// The group's source tensors, with `--edges` applied but not yet rounded for each run.
  Tensors values(const Spec& spec, const Tensors& drawn, Seed seed) const;

  /// Each planned run, with its inputs for this seed and no results yet.
  std::vector<ContextRun> start(const Spec& spec, const Catalogue& catalogue,
                                const Tensors& unrounded) const;
};

/// Groups in which each of `contexts` runs once, on its own inputs.
std::vector<RunGroup> plan_single_runs(const Spec& spec, const std::vector<int>& contexts);

/// Groups in which every pair of `contexts` is compared.
std::vector<RunGroup> plan_paired_runs(const Spec& spec, const std::vector<int>& contexts);

}  // namespace consistency
