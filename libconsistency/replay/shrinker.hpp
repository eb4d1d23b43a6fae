#pragma once

#include "libconsistency/replay/draft.hpp"
#include "libconsistency/run/sweep.hpp"

namespace consistency::replay {

/// Searches for a smaller case that fails in the same way. The `shrink` command makes one from a
/// failure, and the `shrink_` functions below propose candidates to it. It holds the smallest Draft
/// so far, with its Spec and its Failure.
class Shrinker {
 public:
  /// `failure` must have its evidence. `limits` gives the repeats, deadline and interrupt flag.
  Shrinker(const Spec& spec, const Failure& failure, const Catalogue& catalogue,
           SweepOptions limits);

  const Draft& best() const { return best_; }
  const Spec& spec() const { return spec_; }
  const Failure& failure() const { return failure_; }
  std::uint64_t attempts() const { return attempts_; }
  bool is_out_of_time() const;

  /// The candidate as a Spec. Nothing if it is invalid, or if time is up.
  std::optional<Spec> realise(const Draft& candidate) const;

  /// Keeps the candidate if it has the same kind of failure.
  bool accept(Draft candidate);

 private:
  bool is_same_kind(const Spec& spec, const Failure& failure) const;

  const Catalogue& catalogue_;
  SweepOptions options_;
  Draft best_;
  Spec spec_;
  Failure failure_;
  std::uint64_t attempts_ = 0;
};

// Each of these tries one sort of change for as long as it helps, and says whether it did.
bool shrink_contexts(Shrinker& shrinker);
bool shrink_graph(Shrinker& shrinker);
bool shrink_options(Shrinker& shrinker);
bool shrink_attributes(Shrinker& shrinker);
bool shrink_shapes(Shrinker& shrinker);
bool shrink_values(Shrinker& shrinker);

/// Tries `candidate`, or where it is not valid, the same with one axis of an input shortened to
/// fit.
bool accept_with_a_fit(Shrinker& shrinker, const Draft& candidate);

/// Repeats all the `shrink_` steps until none helps, and returns the result as a spec's text.
std::string shrink(Shrinker& shrinker);

}  // namespace consistency::replay
