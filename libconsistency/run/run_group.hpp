#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/bounds/context_result.hpp"
#include "libconsistency/run/draws.hpp"

namespace consistency {

/// Runs whose results are needed together. A seed goes round by round, freeing each before the
/// next.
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

  /// An outcome for each trial, with its inputs for this seed and no results yet.
  std::vector<ContextRun> start(const Spec& spec, const Catalogue& catalogue,
                                const Tensors& unrounded) const;
};

/// Rounds in which each of `contexts` runs once, on its own inputs.
std::vector<RunGroup> plan_single_runs(const Spec& spec, const std::vector<int>& contexts);

/// Rounds in which each pair of `contexts` meets.
std::vector<RunGroup> plan_paired_runs(const Spec& spec, const std::vector<int>& contexts);

}  // namespace consistency
