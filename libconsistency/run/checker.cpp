#include "libconsistency/run/checker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "libconsistency/run/assessment.hpp"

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

}  // namespace

Checker::Checker(const Spec& spec, const Catalogue& catalogue, const std::vector<int>& contexts,
                 int repeats)
    : spec_(spec),
      catalogue_(catalogue),
      repeats_(repeats),
      rounds_(plan_rounds(spec, contexts)),
      runners_(spec.contexts.size()) {
  for (const int index : contexts) {
    const Context& context = spec.contexts[index];
    runners_[index] = catalogue.find_backend(context.backend)->prepare(spec.program, context);
  }
}

Tally Checker::check(Seed seed) {
  Tally tally{.runs = 1, .decided = 1};
  Tensors drawn = draw_sources(spec_, seed);
  for (const Round& round : rounds_) {
    std::vector<Outcome> outcomes = round.start(spec_, catalogue_, drawn, seed);
    if (&round == &rounds_.back()) drawn.clear();
    // A device is unusable after a crash, and that must not hide the crash.
    if (!check_round(round, std::move(outcomes), seed, tally)) break;
  }
  if (!tally.failures.empty()) {
    tally.failing = {seed};
    tally.decided = 1;
    pool_wrong_contexts(tally.failures);
    for (Failure& failure : tally.failures) failure.sizes = spec_.sizes;
  }
  return tally;
}

bool Checker::run(std::vector<Outcome>& outcomes, Seed seed, int repeat, Tally& tally) {
  for (Outcome& outcome : outcomes) {
    for (const Phase phase : spec_.program.phases()) {
      try {
        outcome.traces.at(static_cast<std::size_t>(phase)) = runners_[outcome.context]->run(
            outcome.basis.given, phase, schedule_of(seed, outcome.context, repeat));
      } catch (const KernelFault& fault) {
        tally.add(crash(seed, phase, outcome.context, fault));
        return false;
      }
    }
  }
  return true;
}

bool Checker::check_round(const Round& round, std::vector<Outcome> outcomes, Seed seed,
                          Tally& tally) {
  std::vector<Outcome> first_run;
  for (int repeat = 0; repeat < repeats_; ++repeat) {
    if (repeat == 1) first_run = outcomes;
    if (!run(outcomes, seed, repeat, tally)) return false;

    Assessment assessment(spec_, seed, outcomes, tally);
    assessment.check_guards();
    for (const auto& [earlier, later] : round.pairs) assessment.compare_pair(earlier, later);
    for (std::size_t o = 0; spec_.tolerance.is_derived() && o < outcomes.size(); ++o)
      assessment.compare_with_reference(o);
    if (repeat > 0) assessment.compare_with_first_run(first_run);
    tally.decided = std::min<std::uint64_t>(tally.decided, assessment.decided_all() ? 1 : 0);
  }
  return true;
}

}  // namespace consistency
