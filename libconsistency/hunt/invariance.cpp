#include "libconsistency/hunt/invariance.hpp"

#include <fmt/format.h>

#include <cmath>

#include "libconsistency/compare/difference.hpp"

namespace consistency::hunt {
namespace {

class InvarianceCheck {
 public:
  InvarianceCheck(TrialRunner& runner, const Trial& baseline)
      : runner_(runner), base_(runner.base()), baseline_(baseline) {}

  Invariance run() {
    compare_repeats();
    for (std::size_t d = 0; d < baseline_.sizes.size(); ++d) {
      const auto is_outermost = [](const Dimension::Member& member) {
        return member.slot.axis == 0;
      };
      if (std::ranges::all_of(base_.dimensions()[d].members, is_outermost)) compare_batches(d);
    }
    return std::move(found_);
  }

 private:
  /// Empty unless the trial passes, so that a difference is no error.
  std::map<int, Tensors> results_of(const Trial& trial) {
    if (runner_.is_out_of_time(/*overtime=*/true) || !runner_.outcome_of(trial).has_passed())
      return {};
    ++found_.runs;
    try {
      return runner_.results_of(base_.realise(trial).value(), trial.seed);
    } catch (const KernelFault&) {
      return {};  // The spec expects it.
    }
  }

  void note(bool is_promised, const char* guard, int context, TensorId id,
            const Difference& difference, std::string_view when) {
    const std::string& tensor = base_.spec().program.tensors[id].name;
    if (!noted_.emplace(guard, context).second) return;
    const std::string text = fmt::format("{} on {} changes {}, by up to {} ULP", tensor,
                                         context_text(context), when, rough_text(difference.ulps));
    found_.variances.push_back(
        {is_promised,
         text,
         {.seed = baseline_.seed,
          .tensor = tensor,
          .a_context = context,
          .guard = guard,
          .error = INFINITY,
          .failed = difference.elements,
          .explanation = {
              Cause::defect, {context}, {text + ", and the spec promises that it does not."}}}});
  }

  void compare_repeats() {
    const std::map<int, Tensors> first = results_of(baseline_);
    for (int repeat = 0; repeat < 3 && !first.empty(); ++repeat) {
      for (const auto& [context, again] : results_of(baseline_)) {
        for (const TensorId id : base_.spec().program.compared(Phase::train)) {
          if (!again[id] || !first.at(context)[id]) continue;
          add_once(found_.compared, "a run against its repeats");
          if (const Difference found = difference_of(*first.at(context)[id], *again[id]);
              found.elements > 0)
            note(base_.spec().promises.is_repeatable, "not_repeatable", context, id, found,
                 "from run to run");
        }
      }
    }
  }

  // An element's draw depends only on its place, so a larger batch starts with the same rows.
  void compare_batches(std::size_t d) {
    const Dimension& batch = base_.dimensions()[d];
    const std::map<int, Tensors> alone = results_of(baseline_.with_size(d, batch.step));
    for (const Index rows : {2, 33, 129, 1025}) {
      const Trial among = baseline_.with_size(d, rows * batch.step);
      if (alone.empty() || base_.elements_of(among) > 4 * TrialRunner::light_work) return;
      for (const auto& [context, results] : results_of(among)) {
        for (const TensorId id : base_.spec().program.outputs) {
          const SharedTensor &few = alone.at(context)[id], &many = results[id];
          if (!few || !many || few->shape().empty() ||
              many->shape().front() != rows * few->shape().front())
            continue;
          const Difference found = difference_of(*few, *many);
          // Both passed, so a difference beyond rounding is the definition's, as in a batch norm.
          if (found.relative > std::exp2(-format_of(few->dtype()).digits / 2.0)) return;
          found_.has_batches = true;
          add_once(found_.compared, "a row against the batch along " + batch.name());
          if (found.elements > 0)
            note(base_.spec().promises.is_batch_invariant, "batch_dependent", context, id, found,
                 fmt::format("in its first row as {} grows from {} to {}", batch.name(), batch.step,
                             among.sizes[d]));
        }
      }
    }
  }

  TrialRunner& runner_;
  const BaseCase& base_;
  const Trial& baseline_;
  Invariance found_;
  std::set<std::pair<std::string, int>> noted_;
};

}  // namespace

Invariance check_invariance(TrialRunner& runner, const Trial& baseline) {
  return InvarianceCheck(runner, baseline).run();
}

}  // namespace consistency::hunt
