#include "libconsistency/hunt/trial_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/external/worker.hpp"
#include "libconsistency/run/draws.hpp"

namespace consistency::hunt {
namespace {

using enum Outcome::Verdict;

/// The line of a crash that has the exception's own words.
std::string words_of(const Failure& failure) {
  const Names& lines = failure.explanation.sentences;
  std::string words = lines.back();
  for (const std::string& line : lines) {
    if (!line.starts_with(' ') && line.substr(0, line.find(':')).ends_with("Error"))
      words = context_text(failure.a_context) + " raised " + line;
  }
  return words;
}

/// The contexts that declined a trial, each with its words: "ctx 0 returned 3".
class Refusals {
 public:
  Refusals(const SweepSummary& summary, bool counts_statuses) {
    for (const auto& [context, notes] : summary.observed) {
      for (const std::string& note : notes) {
        if (counts_statuses && note.starts_with("returned "))
          words_.emplace(context, context_text(context) + " " + note);
      }
    }
    for (const Failure& failure : summary.failures) {
      if (failure.is_refusal && failure.expected.empty())
        words_[failure.a_context] = words_of(failure);
    }
  }

  bool empty() const { return words_.empty(); }

  /// Null unless the failure is of a context that declined.
  const std::string* behind(const Failure& failure) const {
    for (const int context : {failure.a_context, failure.b_context}) {
      if (words_.contains(context)) return &words_.at(context);
    }
    return nullptr;
  }

  /// So that a finding blames only the contexts that took the trial.
  void remove_from(std::vector<Failure>& failures) const {
    std::erase_if(failures, [&](const Failure& failure) { return behind(failure) != nullptr; });
    for (Failure& failure : failures)
      std::erase_if(failure.explanation.wrong_contexts,
                    [&](int context) { return words_.contains(context); });
  }

 private:
  std::map<int, std::string> words_;
};

/// Kernels fold a weight or a scale into other terms. If it is infinite, that turns an infinite
/// result into NaN, and nobody relies on which.
bool is_of_folding(const Trial& trial, const Program& program, const Failure& failure) {
  const std::string& data = program.tensors[program.nodes.front().inputs.front()].name;
  return failure.guard.empty() && std::isnan(failure.a) && std::isinf(failure.b) &&
         std::ranges::any_of(trial.changes.specials, [&](const auto& one) {
           return one.first != data && !is_finite(one.second);
         });
}

}  // namespace

const Outcome& TrialRunner::outcome_of(const Trial& trial) {
  if (!has_run(trial))
    outcomes_.emplace(trial, isolates_ ? run_afresh({&trial, 1}) : run(trial, {}));
  return outcomes_.at(trial);
}

Outcome TrialRunner::run_afresh(std::span<const Trial> trials, ReportExtras extras) {
  external::Worker::end_idle();
  history_.clear();
  for (const Trial& trial : trials.first(trials.size() - 1)) run(trial, {});
  return run(trials.back(), extras);
}

void TrialRunner::isolate_trials() {
  isolates_ = true;
  std::erase_if(outcomes_, [](const auto& known) { return known.second.has_failed(); });
}

Outcome TrialRunner::run(const Trial& trial, ReportExtras extras) {
  const double elements = base_.elements_of(trial);
  const bool is_large = options_.is_large && elements > large_elements;
  if (elements > most_work && !is_large) return {too_large};
  if (base_.spec().program.has_traces &&
      32 * elements > static_cast<double>(base_.spec().memory_limit))
    return {too_large, "its reference could not be traced in this memory."};
  std::optional<Spec> spec = base_.realise(trial);
  if (!spec) return {invalid};
  const double work = work_of(*spec) * static_cast<double>(spec->contexts.size());
  if (work > (is_large ? 64 * elements : most_work)) return {too_large};
  if (is_large && spec->tolerance.is_derived()) spec->sample = large_sample;
  if (const auto problem = problem_in([&] { require_memory(*spec, spec->memory_limit); }))
    return {too_large, problem->message};
  if (work > light_work) limit_calls(*spec);

  SweepOptions options = options_.sweep;
  options.first_seed = trial.seed;
  options.extras = extras;
  options.interrupted = nullptr;
  report_ = sweep(*spec, catalogue_, options);
  history_.push_back(trial);
  return judge(trial, work > light_work);
}

/// So that one heavy trial cannot take much longer than the whole hunt may.
void TrialRunner::limit_calls(Spec& spec) const {
  const double seconds =
      std::max(std::chrono::duration<double>(options_.duration).count() / 4, 5.0);
  for (Context& context : spec.contexts) {
    if (!context.binding || context.binding->timeout < seconds || !start_) continue;
    Binding hurried = *context.binding;
    hurried.timeout = seconds;
    context.binding = std::make_shared<Binding>(std::move(hurried));
  }
}

Outcome TrialRunner::judge(const Trial& trial, bool is_heavy) {
  const Refusals refusals(report_.summary, !returns_counts_);
  std::optional<Outcome> excused;
  bool differs = false;
  for (const Failure& failure : report_.summary.failures) {
    const Cause cause = failure.explanation.cause;
    if (!failure.expected.empty() || is_of_folding(trial, base_.spec().program, failure)) continue;
    if (const std::string* const words = refusals.behind(failure)) {
      excused = {refused, *words};
    } else if (is_heavy && failure.guard == "hung") {
      excused = {too_large, "it did not return in time."};
    } else if (cause == Cause::defect || cause == Cause::unknown) {
      refusals.remove_from(report_.summary.failures);
      return {failed};
    } else {
      differs = true;
    }
  }
  if (excused) return *excused;
  for (const Problem& problem : report_.problems) {
    if (problem.kind == Problem::Kind::bad_input) return {invalid};
    if (problem.kind == Problem::Kind::cannot_test)
      return {refused, lines_of(problem.message).front()};
  }
  if (report_.summary.decided == 0) return {undecided};
  returns_counts_ |= !refusals.empty();
  return {passed, "", differs};
}

std::map<int, Tensors> TrialRunner::results_of(const Spec& spec, Seed seed) {
  std::map<int, Tensors> results;
  CaseReport unused;
  for (const int index : survey_contexts(spec, catalogue_, unused)) {
    const Context& context = spec.contexts[index];
    const std::unique_ptr<Runner> runner =
        catalogue_.find_backend(context.backend)->prepare(spec.program, context);
    results[index] =
        runner->run(own_sources(spec, context.precision, seed), Phase::train, ++schedule_).tensors;
  }
  return results;
}

void TrialRunner::start_clock() { start_ = Clock::now(); }

bool TrialRunner::is_out_of_time(bool overtime) const {
  if (options_.sweep.interrupted != nullptr && *options_.sweep.interrupted) return true;
  const Clock::duration taken = start_ ? Clock::now() - *start_ : Clock::duration::zero();
  return (overtime ? taken - taken / 4 : taken) > options_.duration;
}

}  // namespace consistency::hunt
