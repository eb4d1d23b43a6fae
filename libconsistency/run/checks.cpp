#include "libconsistency/run/checks.hpp"

#include <algorithm>
#include <array>

#include "libconsistency/compare/difference.hpp"

namespace consistency {
namespace {

Failure guard_failure(const Breach& breach) {
  constexpr std::array names{"input_modified", "unwritten", "out_of_bounds", "null_written",
                             "add_overwrote"};
  const bool is_inside = breach.kind != Breach::Kind::out_of_bounds;
  return {.tensor = breach.tensor,
          .guard = names.at(static_cast<std::size_t>(breach.kind)),
          .error = INFINITY,
          .location = is_inside ? unravel(breach.first, breach.shape) : Shape{breach.first},
          .a = breach.after,
          .b = breach.before,
          .failed = breach.count,
          .elements = element_count(breach.shape)};
}

void count_differences(const Tensor& now, const Tensor& before, Variation& variation) {
  const Difference found = difference_of(now, before);
  variation.affected += found.elements;
  variation.ulps = std::max(variation.ulps, found.ulps);
}

}  // namespace

void check_missing(const ContextRun& run, const Names& owed, SeedResult& result) {
  const Program& program = *run.inputs.program;
  const auto check = [&](TensorId id, bool is_excused) {
    if (run.tensor(Phase::train, id) || run.tensor(Phase::predict, id)) return;
    result.missing.emplace(run.context, id);
    if (!is_excused && contains(owed, program.tensors[id].name))
      result.owed.emplace(run.context, id);
  };
  // After a crash that the spec expects, there is nothing.
  const PassOutput& training = run.pass(Phase::train);
  const bool has_crashed = training.tensors.empty();
  for (const TensorId id : program.outputs) check(id, has_crashed);
  for (const TensorId id : program.input_grads) check(id, has_crashed || training.is_forward_only);
}

void check_guards(const ContextRun& run, SeedResult& result) {
  const Program& program = *run.inputs.program;
  for (const Phase phase : program.phases()) {
    for (const Breach& breach : run.pass(phase).breaches) {
      Failure failure = guard_failure(breach);
      failure.phase = phase;
      failure.a_context = run.context;
      failure.explanation = explain_breach(program, run.context, breach);
      result.add(std::move(failure));
    }
  }
}

void check_repeat(JudgedRuns& first, JudgedRuns& again, SeedResult& result) {
  for (std::size_t r = 0; r < again.runs().size(); ++r) {
    const ContextRun& run = again.runs()[r];
    const Program& program = *run.inputs.program;
    for (const Phase phase : program.phases()) {
      for (const TensorId id : program.compared(phase)) {
        const SharedTensor& now = run.tensor(phase, id);
        const SharedTensor& before = first.runs()[r].tensor(phase, id);
        if (!now || !before) continue;
        Variation variation{run.context, program.tensors[id].name, 0, 0, true};
        count_differences(*now, *before, variation);
        if (variation.affected == 0) continue;
        variation.within_bounds = !program.has_reference() ||
                                  (!first[r].is_wrong(phase, id) && !again[r].is_wrong(phase, id));
        result.add(variation);
      }
    }
  }
}

Failure start_failure(const ContextRun& a, Phase phase, TensorId id, const Comparison& comparison) {
  const Program& program = *a.inputs.program;
  const TensorInfo& tensor = program.tensors[id];
  const Tensor& values = *a.tensor(phase, id);
  const bool is_input_grad = std::ranges::count(program.input_grads, id) > 0;
  return {.phase = phase,
          .tensor = tensor.name,
          .label = is_input_grad ? program.tensors[tensor.gradient_of].name : tensor.name,
          .a_context = a.context,
          .error = comparison.error,
          .location = unravel(comparison.worst, tensor.shape),
          .a = values.at(comparison.worst),
          .dtype = values.dtype(),
          .failed = comparison.failed,
          .elements = values.size(),
          .a_excerpt = Excerpt::of(tensor.shape, [&](Index i) { return values.at(i); })};
}

void warn_of_coverage(const ContextRun& run, TensorId id, const Coverage& coverage,
                      SeedResult& result) {
  const auto warn = [&](Warning::Kind kind, Index affected) {
    if (affected == 0) return;
    const std::string& name = run.inputs.program->tensors[id].name;
    result.add(Warning{kind, name, affected, coverage.elements, result.seed, {run.context}});
  };
  if (coverage.zeros == coverage.elements) {
    warn(Warning::Kind::all_zero, coverage.zeros);
  } else {
    if (coverage.zeros >= coverage.elements - coverage.elements / 20)
      warn(Warning::Kind::nearly_all_zero, coverage.zeros);
    if (!coverage.rejects_zeros) warn(Warning::Kind::zeros_would_pass, coverage.elements);
  }
  if (2 * coverage.not_finite > coverage.elements)
    warn(Warning::Kind::not_finite, coverage.not_finite);
  warn(Warning::Kind::too_fine, coverage.too_fine);
  warn(Warning::Kind::undecidable, coverage.undecidable);
}

}  // namespace consistency
