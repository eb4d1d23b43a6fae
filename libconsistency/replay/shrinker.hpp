#pragma once

#include "libconsistency/replay/draft.hpp"
#include "libconsistency/run/sweep.hpp"

namespace consistency::replay {

/// Holds the smallest draft so far that still fails in the same way, and tries smaller ones.
class Shrinker {
 public:
  /// `failure` has its evidence. `limits` gives the repeats, the deadline and the interruption.
  Shrinker(const Spec& spec, const Failure& failure, const Catalogue& catalogue,
           SweepOptions limits);

  const Draft& best() const { return best_; }
  const Spec& spec() const { return spec_; }
  const Failure& failure() const { return failure_; }
  std::uint64_t attempts() const { return attempts_; }
  bool is_out_of_time() const;

  /// The candidate as a case, unless it is not a valid one.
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

/// Runs them all until none helps, and gives the result as a spec's text.
std::string shrink(Shrinker& shrinker);

}  // namespace consistency::replay
