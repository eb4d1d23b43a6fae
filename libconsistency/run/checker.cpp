#include "libconsistency/run/checker.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace consistency {
namespace {

/// Two contexts on the simulator get different thread orders, as two runs on a device would.
Seed schedule_of(Seed seed, int context, int repeat) {
  return (seed * 0x9e3779b97f4a7c15 + static_cast<Seed>(context)) * 0xbf58476d1ce4e5b9 +
         static_cast<Seed>(repeat);
}

/// A traceback keeps its lines.
Failure crash(Seed seed, Phase phase, int context, const KernelFault& fault) {
  Names lines = lines_of(fmt::format("On {}, {}", context_text(context), fault.what()));
  if (lines.size() == 1) lines.front() += ".";
  return {.seed = seed,
          .phase = phase,
          .tensor = fault.tensor,
          .a_context = context,
          .guard = fault.guard,
          .error = INFINITY,
          .location = fault.location,
          .explanation = {Cause::defect, {context}, lines}};
}

/// A defect found against the reference lists every context that is wrong on that tensor.
void pool_wrong_contexts(std::vector<Failure>& failures) {
  const auto against_reference = [](const Failure& f) {
    return f.guard.empty() && f.b_context == reference_context;
  };
  for (Failure& failure : failures) {
    if (!against_reference(failure)) continue;
    std::set<int> wrong;
    for (const Failure& other : failures) {
      if (against_reference(other) && other.tensor == failure.tensor) wrong.insert(other.a_context);
    }
    failure.explanation.wrong_contexts.assign(wrong.begin(), wrong.end());
  }
}

std::string reason_to_expect(const Spec& spec, const Failure& failure) {
  // Where only one side is wrong, the other has no part in it.
  const std::vector<int>& wrong = failure.explanation.wrong_contexts;
  const auto is_to_blame = [&](int context) {
    if (wrong.empty() || failure.b_context == reference_context)
      return context == failure.a_context || context == failure.b_context;
    return wrong == std::vector{context};
  };
  for (const Expectation& known : spec.expectations) {
    if ((!known.tensor || known.tensor == failure.tensor) &&
        (!known.context || is_to_blame(*known.context)) &&
        (!known.cause || known.cause == name_of(failure.explanation.cause)))
      return known.reason;
  }
  return "";
}

/// Gives it to the failures that have none yet, which are those of this run.
void attach_evidence(std::span<const ContextRun> outcomes, const Tensors& unrounded,
                     std::vector<Failure>& failures) {
  if (std::ranges::all_of(failures,
                          [](const Failure& failure) { return failure.evidence != nullptr; }))
    return;
  const auto evidence = std::make_shared<Evidence>(Evidence{outcomes.front().basis.given, {}});
  for (const ContextRun& outcome : outcomes) {
    if (outcome.basis.given != outcomes.front().basis.given) evidence->sources = unrounded;
    evidence->results[outcome.context] = outcome.trace(Phase::train).tensors;
  }
  for (Failure& failure : failures) {
    if (!failure.evidence) failure.evidence = evidence;
  }
}

}  // namespace

Checker::Checker(const Spec& spec, const Catalogue& catalogue, const std::vector<int>& contexts,
                 int repeats, ReportExtras extras)
    : spec_(spec),
      catalogue_(catalogue),
      repeats_(repeats),
      extras_(extras),
      runners_(spec.contexts.size()) {
  if (spec.tolerance.is_derived()) rounds_ = plan_single_runs(spec, contexts);
  if (!spec.tolerance.is_derived() || extras.tolerance_stats)
    std::ranges::move(plan_paired_runs(spec, contexts), std::back_inserter(rounds_));
  for (const int index : contexts) {
    const Context& context = spec.contexts[index];
    runners_[index] = catalogue.find_backend(context.backend)->prepare(spec.program, context);
  }
}

Tally Checker::check(Seed seed) {
  Tally tally{.runs = 1, .decided = 1};
  tally.margins.reserve(spec_.program.outputs.size() + spec_.program.input_grads.size());
  Tensors drawn = draw_sources(spec_, seed);
  for (const RunGroup& round : rounds_) {
    Tensors values = round.values(spec_, drawn, seed);
    if (&round == &rounds_.back()) drawn.clear();
    // A device is unusable after a crash, and that must not hide the crash.
    if (!check_round(round, std::move(values), seed, tally)) break;
  }
  pool_wrong_contexts(tally.failures);
  for (Failure& failure : tally.failures) failure.sizes = spec_.sizes;
  tally.close([this](const Failure& failure) { return reason_to_expect(spec_, failure); });
  return tally;
}

std::optional<Failure> Checker::run(ContextRun& outcome, Seed schedule, Seed seed) {
  Runner& runner = *runners_[outcome.context];
  for (const Phase phase : spec_.program.phases()) {
    if (phase == Phase::predict && runner.infers_as_it_trains()) continue;
    try {
      outcome.trace(phase) = runner.run(outcome.basis.given, phase, schedule);
    } catch (const KernelFault& fault) {
      outcome.traces = {};
      return crash(seed, phase, outcome.context, fault);
    }
  }
  if (runner.infers_as_it_trains())
    outcome.trace(Phase::predict) = {outcome.trace(Phase::train).tensors};
  return {};
}

bool Checker::run_all(std::vector<ContextRun>& outcomes, Seed seed, int repeat, Tally& tally) {
  for (ContextRun& outcome : outcomes) {
    const std::optional<Failure> crashed =
        run(outcome, schedule_of(seed, outcome.context, repeat), seed);
    if (!crashed) continue;
    tally.add(*crashed);
    // One that is expected does not fail the run, so the other contexts must still be checked.
    if (reason_to_expect(spec_, *crashed).empty()) return false;
  }
  return true;
}

bool Checker::check_round(const RunGroup& round, Tensors values, Seed seed, Tally& tally) {
  std::vector<ContextRun> outcomes = round.start(spec_, catalogue_, values);
  if (!extras_.evidence) values.clear();
  const bool is_against_reference = round.pairs.empty();
  const bool only_measures = spec_.tolerance.is_derived() && !is_against_reference;

  std::vector<ContextRun> first_run;
  for (int repeat = 0; repeat < repeats_; ++repeat) {
    if (repeat == 1) first_run = outcomes;
    const bool has_run = run_all(outcomes, seed, repeat, tally);
    if (has_run) {
      Assessment assessment(spec_, seed, outcomes, extras_, tally);
      assessment.check_guards();
      for (const auto& [earlier, later] : round.pairs) assessment.compare_pair(earlier, later);
      for (std::size_t o = 0; is_against_reference && o < outcomes.size(); ++o)
        assessment.compare_with_reference(o);
      if (repeat > 0) assessment.compare_with_first_run(first_run);
      if (!assessment.decided_all() && !only_measures) tally.decided = 0;
    }
    if (extras_.evidence) attach_evidence(outcomes, values, tally.failures);
    if (!has_run) return false;
  }
  return true;
}

}  // namespace consistency
