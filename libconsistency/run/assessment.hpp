#pragma once

#include "libconsistency/compare/judgement.hpp"
#include "libconsistency/report/tally.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

/// Turns the outcomes of one round into failures, margins and warnings.
class Assessment {
 public:
  Assessment(const Spec& spec, Seed seed, std::span<const Outcome> outcomes, Tally& tally)
      : spec_(spec), seed_(seed), outcomes_(outcomes), tally_(tally) {}

  void check_guards();
  /// Under a fixed tolerance. The arguments are places in the outcomes.
  void compare_pair(std::size_t earlier, std::size_t later);
  /// Under the derived tolerance.
  void compare_with_reference(std::size_t outcome);
  /// Notes what differs from `first`, the outcomes of an earlier run on the same inputs.
  void compare_with_first_run(std::span<const Outcome> first);

  /// Whether each context had some element that could have failed.
  bool decided_all() const { return decided_.size() == outcomes_.size(); }

 private:
  /// Derived on first use, so that a pass under a fixed tolerance runs no reference.
  const Judgement& judgement(std::size_t outcome);

  /// The tensors for which `a` is the narrower side.
  void compare_where_narrower(std::size_t a, std::size_t b);
  Failure start_failure(Phase phase, TensorId id, const Comparison& comparison,
                        const Tensor& a) const;
  void report_defect(std::size_t outcome, Phase phase, TensorId id);
  void note_coverage(int context, TensorId id, const Coverage& coverage, bool passed);

  const Spec& spec_;
  Seed seed_;
  std::span<const Outcome> outcomes_;
  Tally& tally_;
  std::vector<Judgement> judgements_;
  std::set<int> decided_;
};

}  // namespace consistency
