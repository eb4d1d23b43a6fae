#include "libconsistency/run/checker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "libconsistency/external/worker.hpp"

namespace consistency {
namespace {

/// Two contexts on the simulator get different thread orders, as two runs on a device would.
Seed schedule_of(Seed seed, int context, int repeat) {
  return (seed * 0x9e3779b97f4a7c15 + static_cast<Seed>(context)) * 0xbf58476d1ce4e5b9 +
         static_cast<Seed>(repeat);
}

/// A traceback keeps its lines.
Failure crash(Phase phase, int context, const KernelFault& fault) {
  Names lines = lines_of(fmt::format("On {}, {}", context_text(context), fault.what()));
  if (lines.size() == 1) lines.front() += ".";
  return {.phase = phase,
          .tensor = fault.tensor,
          .a_context = context,
          .guard = fault.guard,
          .is_refusal = dynamic_cast<const external::KernelRefusal*>(&fault) != nullptr,
          .error = INFINITY,
          .location = fault.location,
          .explanation = {Cause::defect, {context}, lines}};
}

/// Makes each failure against the reference list every context that is wrong on the same tensor.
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

/// A kernel that was seen to run fast intrinsics has declared them, unless its context forbids
/// that.
void take_observations(const Context& context, ContextRun& run, SeedResult& result) {
  for (const PassOutput& pass : run.passes) {
    for (const std::string& note : pass.notes) result.observed[run.context].insert(note);
    if (!pass.took_fast_math || context.precision.freedoms.has(Freedom::fast_math)) continue;
    if (!context.forbidden.has(Freedom::fast_math))
      run.inputs.precision.freedoms.add(Freedom::fast_math);
    result.observed[run.context].insert(
        context.forbidden.has(Freedom::fast_math)
            ? "ran approximate instructions, though it forbids fast_math"
            : "ran approximate instructions, and so is allowed fast_math");
  }
}

/// Attaches evidence to the failures that have none yet, which are the ones that `runs` just gave.
void attach_evidence(std::span<const ContextRun> runs, const Tensors& unrounded,
                     std::vector<Failure>& failures) {
  if (std::ranges::all_of(failures,
                          [](const Failure& failure) { return failure.evidence != nullptr; }))
    return;
  const auto evidence = std::make_shared<Evidence>(Evidence{runs.front().inputs.given, {}});
  for (const ContextRun& run : runs) {
    if (run.inputs.given != runs.front().inputs.given) evidence->sources = unrounded;
    evidence->results[run.context] = run.pass(Phase::train).tensors;
    evidence->precisions[run.context] = run.inputs.precision;
  }
  for (Failure& failure : failures) {
    if (!failure.evidence) failure.evidence = evidence;
  }
}

}  // namespace

Checker::Checker(const Spec& spec, const Catalogue& catalogue, const std::vector<int>& contexts,
                 int repeats, ReportExtras extras, Activity* activity)
    : spec_(spec),
      catalogue_(catalogue),
      repeats_(repeats),
      extras_(extras),
      activity_(activity),
      runners_(spec.contexts.size()) {
  if (spec.tolerance.is_derived()) groups_ = plan_single_runs(spec, contexts);
  if (!spec.tolerance.is_derived() || extras.tolerance_stats)
    std::ranges::move(plan_paired_runs(spec, contexts), std::back_inserter(groups_));
  Activity::begin(activity, "preparing the kernels");
  for (const int index : contexts) {
    const Context& context = spec.contexts[index];
    runners_[index] = catalogue.find_backend(context.backend)->prepare(spec.program, context);
  }
}

bool Checker::draws_for_each_group() const {
  const auto has_one_format = [](const RunGroup& group) {
    return std::ranges::all_of(group.planned_runs, [&](const auto& planned) {
      return planned.formats == group.planned_runs.front().formats;
    });
  };
  // Drawing again for each group takes longer, which only a sampled run thinks worth the memory.
  return (groups_.size() == 1 || spec_.sample > 0) && std::ranges::all_of(groups_, has_one_format);
}

SeedResult Checker::check(Seed seed) {
  SeedResult result;
  result.seed = seed;
  result.margins.reserve(spec_.program.outputs.size() + spec_.program.input_grads.size());
  const bool draws_anew = draws_for_each_group();
  Tensors drawn;
  for (const RunGroup& group : groups_) {
    Activity::begin(activity_, "drawing the inputs");
    if (!draws_anew && &group == &groups_.front()) drawn = draw_sources(spec_, seed);
    Tensors values = draws_anew ? draw_sources_for(spec_, group.planned_runs.front().formats, seed)
                                : group.values(spec_, drawn, seed);
    if (&group == &groups_.back()) drawn.clear();
    // Stop after a crash. The device is unusable, and the errors that follow would hide the crash.
    if (!check_group(group, std::move(values), result)) break;
  }

  pool_wrong_contexts(result.failures);
  for (Failure& failure : result.failures) {
    failure.sizes = spec_.sizes;
    if (!spec_.sizes.empty()) failure.attributes = attributes_in_effect(spec_.program);
    failure.expected = reason_to_expect(spec_, failure);
  }
  return result;
}

bool Checker::check_group(const RunGroup& group, Tensors values, SeedResult& result) {
  std::vector<ContextRun> runs = group.start(spec_, catalogue_, values);
  if (!extras_.evidence) values.clear();
  for (ContextRun& run : runs) {
    run.inputs.activity = activity_;
    run.sampling = {spec_.sample, result.seed};
  }
  const bool only_measures = spec_.tolerance.is_derived() && !group.pairs.empty();

  if (group.pairs.empty()) {
    for (const auto& [step, loss] : quantization_losses(runs.front().inputs))
      result.add_loss(step_text(*runs.front().inputs.program, *step), loss);
  }

  std::vector<ContextRun> first_runs;
  std::optional<JudgedRuns> first;
  for (int repeat = 0; repeat < repeats_; ++repeat) {
    if (repeat == 1) first.emplace(first_runs = runs);
    const bool has_run = execute_all(runs, repeat, result);
    if (has_run) {
      JudgedRuns judged(runs);
      for (const ContextRun& run : runs) {
        check_missing(run, spec_.contexts[run.context].owed, result);
        check_guards(run, result);
      }
      if (!compare(group, judged, result) && !only_measures) result.is_decided = false;
      if (first) check_repeat(*first, judged, result);
    }
    if (extras_.evidence) attach_evidence(runs, values, result.failures);
    if (!has_run) return false;
  }
  return true;
}

bool Checker::execute_all(std::vector<ContextRun>& runs, int repeat, SeedResult& result) {
  Activity::begin(activity_, "running the kernels");
  for (ContextRun& run : runs) {
    const std::optional<Failure> crashed =
        execute(run, schedule_of(result.seed, run.context, repeat));
    take_observations(spec_.contexts[run.context], run, result);
    if (!crashed) continue;
    result.add(*crashed);
    // An expected crash does not fail the seed, nor does a refusal fail a hunt. So the other
    // contexts must still be checked.
    if (!crashed->is_refusal && reason_to_expect(spec_, *crashed).empty()) return false;
  }
  return true;
}

std::optional<Failure> Checker::execute(ContextRun& run, Seed schedule) {
  Runner& runner = *runners_[run.context];
  // A runner knows only the spec's tensors, and not those of a trace.
  const Tensors& given = run.inputs.given;
  const Tensors own =
      spec_.program.has_traces
          ? Tensors(given.begin(), given.begin() + std::ssize(spec_.program.tensors))
          : Tensors();
  for (const Phase phase : spec_.program.phases()) {
    if (phase == Phase::predict && runner.inference_matches_training()) continue;
    try {
      run.pass(phase) = runner.run(own.empty() ? given : own, phase, schedule);
    } catch (const KernelFault& fault) {
      run.passes = {};
      return crash(phase, run.context, fault);
    }
  }
  if (runner.inference_matches_training())
    run.pass(Phase::predict) = {run.pass(Phase::train).tensors};
  return {};
}

bool Checker::compare(const RunGroup& group, JudgedRuns& runs, SeedResult& result) const {
  Activity::begin(activity_, "comparing");
  boost::container::small_vector<bool, 8> is_decided(runs.runs().size(), false);
  for (std::size_t r = 0; group.pairs.empty() && r < is_decided.size(); ++r)
    is_decided[r] = check_against_bounds(runs[r], extras_, result);
  for (const auto& [earlier, later] : group.pairs) {
    const auto [of_earlier, of_later] =
        check_pair(spec_.tolerance, runs, earlier, later, extras_, result);
    is_decided[earlier] |= of_earlier;
    is_decided[later] |= of_later;
  }
  return std::ranges::count(is_decided, false) == 0;
}

}  // namespace consistency
