#pragma once

#include <boost/container/flat_set.hpp>
#include <boost/container/small_vector.hpp>
#include "libconsistency/bounds/context_result.hpp"
#include "libconsistency/bounds/examination.hpp"
#include "libconsistency/report/sweep_summary.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

/// What a check can gather beyond its verdict, each at some cost.
struct ReportExtras {
  bool maps = false;
  bool evidence = false;
  bool tolerance_stats = false;
};

/// Turns the outcomes of one round into failures, margins and warnings.
class Assessment {
 public:
  Assessment(const Spec& spec, Seed seed, std::span<const ContextRun> outcomes, ReportExtras extras,
             Tally& tally)
      : spec_(spec), seed_(seed), outcomes_(outcomes), extras_(extras), tally_(tally) {}

  void check_guards();
  /// Compares under a fixed tolerance, and measures needs. The arguments are places in the
  /// outcomes.
  void compare_pair(std::size_t earlier, std::size_t later);
  /// Under the derived tolerance.
  void compare_with_reference(std::size_t outcome);
  /// Notes what differs from `first`, the outcomes of an earlier run on the same inputs.
  void compare_with_first_run(std::span<const ContextRun> first);

  /// Whether each context had some element that could have failed.
  bool decided_all() const { return decided_.size() == outcomes_.size(); }

 private:
  /// Derived on first use, so that a pass under a fixed tolerance runs no reference.
  const ContextResult& judgement(std::size_t outcome);

  /// The tensors for which `a` is the narrower side.
  void compare_where_narrower(std::size_t a, std::size_t b);
  /// Where `a` is the narrower side of this tensor, the dtype whose tolerance applies.
  std::optional<DType> dtype_of_pair(std::size_t a, std::size_t b, Phase phase, TensorId id) const;
  Failure pair_failure(std::size_t a, std::size_t b, const ElementRef& spot,
                       const Comparison& comparison, const Allowance& allowance) const;
  void explain(std::size_t a, std::size_t b, std::span<const ElementRef> spots,
               std::vector<Failure> failures);
  Failure start_failure(Phase phase, TensorId id, const Comparison& comparison,
                        const Tensor& a) const;
  void report_defect(std::size_t outcome, Phase phase, TensorId id);
  void note_coverage(int context, TensorId id, const Coverage& coverage, bool passed);

  const Spec& spec_;
  Seed seed_;
  std::span<const ContextRun> outcomes_;
  ReportExtras extras_;
  Tally& tally_;
  std::vector<ContextResult> judgements_;
  boost::container::flat_set<int, std::less<>, boost::container::small_vector<int, 8>> decided_;
};

}  // namespace consistency
