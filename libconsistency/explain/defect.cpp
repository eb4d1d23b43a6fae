#include "libconsistency/explain/causes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "libconsistency/explain/wording.hpp"

namespace consistency {
namespace {

/// The steps that lead from the tensors in `inputs.given` to `id`. Any of them may be at fault.
std::vector<const Step*> steps_since_last_seen(const BoundInputs& inputs, TensorId id) {
  std::set<TensorId> unseen{id};
  std::vector<const Step*> steps;
  for (auto step = inputs.program->steps.rbegin(); step != inputs.program->steps.rend(); ++step) {
    if (std::ranges::none_of(step->writes,
                             [&](TensorId written) { return unseen.contains(written); }))
      continue;
    if (step->kind != Step::Kind::join) steps.insert(steps.begin(), &*step);
    for (const TensorId read : step->reads) {
      if (!inputs.given[read]) unseen.insert(read);
    }
  }
  if (steps.empty()) steps.push_back(&inputs.program->producer(id));
  return steps;
}

std::string tie_evidence(const BrokenTie& tie, const TensorInfo& tensor, Index element) {
  return fmt::format(
      "{} is one of {} that tie for a maximum, and their gradients add up to {:.6g} instead of "
      "{:.6g}",
      element_text(tensor.name, tensor.shape, element), counted(tie.elements, "element"), tie.total,
      tie.true_total);
}

std::string whole_evidence(const WholeTest& whole, const TensorInfo& tensor) {
  const std::string opening = "each element of " + tensor.name + " could be right alone, but ";
  if (std::isinf(whole.error.size)) return opening + "some are not finite, and should be";
  if (whole.error.size > whole.limit.size) {
    return opening + fmt::format("the whole is off by {}, where correct kernels stay within {}",
                                 relative_text(whole.error.size), relative_text(whole.limit.size));
  }
  return opening + fmt::format("the whole is {} too {}, where correct kernels stay within {}",
                               relative_text(std::abs(whole.error.slope)),
                               whole.error.slope > 0 ? "large" : "small",
                               relative_text(whole.limit.slope));
}

/// Where what is left beside the slope is no more than rounding.
std::optional<Pattern> whole_pattern(const WholeTest& whole) {
  const auto& [size, slope] = whole.error;
  const double factor = 1 + slope;
  if (!(size * size - slope * slope <= whole.limit.size * whole.limit.size) ||
      std::abs(slope) <= whole.limit.slope)
    return {};
  if (std::abs(factor) < 1e-9) return Pattern{"never_written", "it is all zero"};
  return Pattern{
      "constant_factor",
      fmt::format("it is the true tensor times a constant factor of about {:.3g}", factor)};
}

}  // namespace

void describe_defect(const JudgedRun& wrong, const ElementRef& at, Explanation& explanation) {
  const ContextRun& run = wrong.run;
  const Program& program = *run.inputs.program;
  const TensorId first_wrong = wrong.result.first_wrong(run, at.phase, at.tensor);
  const bool by_node = first_wrong != no_tensor;
  const TensorId id = by_node ? first_wrong : at.tensor;
  const TensorResult& judged =
      by_node ? wrong.result.by_node.at(id) : wrong.result.overall.at({at.phase, id});
  Solver& solver = by_node ? *wrong.result.node_solver : *wrong.result.overall_solver;
  const Phase phase = by_node ? Phase::train : at.phase;
  const Tensor& values = *run.tensor(at.phase, id);
  const Index worst = judged.comparison.worst;

  const TensorInfo& tensor = program.tensors[id];
  const std::string evidence =
      judged.whole && judged.is_wrong_as_a_whole() ? whole_evidence(*judged.whole, tensor)
      : judged.broken_tie
          ? tie_evidence(*judged.broken_tie, tensor, worst)
          : fmt::format(
                "{} of {} of {} {} beyond what rounding allows, and at worst {} is "
                "{} instead of {}",
                judged.comparison.failed, counted(values.size(), "element"), tensor.name,
                judged.comparison.failed == 1 ? "is" : "are",
                element_text(tensor.name, tensor.shape, worst),
                value_text(values.at(worst), values.dtype()),
                value_text(solver.detail({phase, id, worst}).bound.estimate.value, values.dtype()));
  const std::vector<const Step*> suspects = steps_since_last_seen(solver.inputs(), id);
  const std::string who = context_text(run.context);
  explanation.cause = Cause::defect;
  if (suspects.size() == 1) explanation.node = node_name(program, *suspects.front());
  if (!by_node) {
    explanation.sentences.push_back(fmt::format("On {}, {}.", who, evidence));
  } else if (suspects.size() == 1) {
    explanation.sentences.push_back(
        fmt::format("On {}, {} is the first to go wrong: given the inputs that it really got, {}.",
                    who, step_text(program, *suspects.front()), evidence));
  } else {
    Names names;
    for (const Step* step : suspects) names.push_back(step_text(program, *step));
    explanation.sentences.push_back(
        fmt::format("On {}, the first to go wrong is {}: given the tensors shown before them, {}.",
                    who, listed(names, "or"), evidence));
  }

  if (judged.broken_tie) {
    explanation.patterns.emplace_back("tie_shares");
    explanation.sentences.emplace_back(
        "Any split between tied elements is right, if it keeps the total.");
    return;
  }
  if (judged.whole && judged.is_wrong_as_a_whole()) {
    if (const std::optional<Pattern> pattern = whole_pattern(*judged.whole)) {
      explanation.patterns.push_back(pattern->name);
      explanation.sentences.push_back(sentence_case(pattern->text) + ".");
    }
    return;
  }
  Names clauses;
  for (const std::optional<Pattern>& pattern :
       {place_pattern(judged.wrong_elements, tensor.shape),
        value_pattern(solver, {id, &values, phase}, judged)}) {
    if (!pattern) continue;
    explanation.patterns.push_back(pattern->name);
    clauses.push_back(pattern->text);
  }
  if (!clauses.empty())
    explanation.sentences.push_back(sentence_case(clauses.front()) +
                                    (clauses.size() > 1 ? ", and " + clauses.back() : "") + ".");
}

}  // namespace consistency
