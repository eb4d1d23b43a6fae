#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/compare/judgement.hpp"
#include "libconsistency/run/draws.hpp"

namespace consistency {

/// Runs whose results are needed together. A seed goes round by round, freeing each before the
/// next.
struct Round {
  struct Trial {
    int context;
    SourceFormats formats;

    bool operator==(const Trial&) const = default;
  };

  std::vector<Trial> trials;
  /// Places in `trials`, the earlier context first. None under the derived tolerance.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;

  /// An outcome for each trial, with its inputs for this seed and no results yet.
  std::vector<Outcome> start(const Spec& spec, const Catalogue& catalogue, const Tensors& drawn,
                             Seed seed) const;
};

/// What each seed must run, given the contexts that can.
std::vector<Round> plan_rounds(const Spec& spec, const std::vector<int>& contexts);

}  // namespace consistency
