#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/bounds/context_result.hpp"
#include "libconsistency/run/draws.hpp"

namespace consistency {

/// Runs of contexts that must be in memory together, because they share inputs or are compared with
/// each other. A seed goes group by group, and frees each before the next.
struct RunGroup {
  struct Trial {
    int context;
    SourceFormats formats;

    bool operator==(const Trial&) const = default;
  };

  std::vector<Trial> trials;
  /// Places in `trials`, the earlier context first.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;

  /// The draws before each trial's own rounding.
  Tensors values(const Spec& spec, const Tensors& drawn, Seed seed) const;

  /// A run for each trial, with its inputs for this seed and no results yet.
  std::vector<ContextRun> start(const Spec& spec, const Catalogue& catalogue,
                                const Tensors& unrounded) const;
};

/// Groups in which each of `contexts` runs once, on its own inputs.
std::vector<RunGroup> plan_single_runs(const Spec& spec, const std::vector<int>& contexts);

/// Groups in which each pair of `contexts` meets.
std::vector<RunGroup> plan_paired_runs(const Spec& spec, const std::vector<int>& contexts);

}  // namespace consistency
