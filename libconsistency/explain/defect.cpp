#include "libconsistency/explain/causes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

/// A constant factor, where what is left beside the slope is no more than rounding.
std::vector<Pattern> whole_patterns(const WholeTest& whole) {
  const auto& [size, slope] = whole.error;
  const double factor = 1 + slope;
  if (!(size * size - slope * slope <= whole.limit.size * whole.limit.size) ||
      std::abs(slope) <= whole.limit.slope)
    return {};
  if (std::abs(factor) < 1e-9) return {{"never_written", "it is all zero"}};
  return {{"constant_factor",
           fmt::format("it is the true tensor times a constant factor of about {:.3g}", factor)}};
}

std::string count_evidence(const TensorResult& judged, const TensorInfo& tensor) {
  return fmt::format(
      "{}{} of {} of {} {} beyond what rounding allows", judged.suspects ? "an estimated " : "",
      judged.comparison.failed,
      counted(judged.judged.count(), judged.judged.is_all() ? "element" : "sampled element"),
      tensor.name, judged.comparison.failed == 1 ? "is" : "are");
}

std::string worst_evidence(Solver& solver, const Observed& observed, Index worst) {
  const TensorInfo& tensor = solver.inputs().program->tensors[observed.tensor];
  const DType dtype = observed.values->dtype();
  const double value = observed.values->at(worst);
  const reference::Estimate truth =
      solver.detail({observed.phase, observed.tensor, worst}).bound.estimate;
  const Distance distance = distance_from(truth, truth.sigma, value, dtype, reference_context);
  const bool is_measurable = distance.ulps > 0 && distance.ulps < 1e20;
  return fmt::format(
      ", and at worst {} is {} instead of {}{}", element_text(tensor.name, tensor.shape, worst),
      value_text(value, dtype), value_text(truth.value, dtype),
      is_measurable ? fmt::format(", which is {} ULP ({} σ) off", rough_text(distance.ulps),
                                  rough_text(distance.sigmas))
                    : "");
}

std::vector<Pattern> element_patterns(Solver& solver, const Observed& observed,
                                      const TensorResult& judged) {
  std::vector<Pattern> patterns;
  const std::optional<Pattern> place =
      place_pattern(judged.suspects ? *judged.suspects : judged.wrong_elements, judged.judged,
                    observed.values->shape());
  if (place) patterns.push_back(*place);
  const WrongTensor wrong{solver, observed, judged, place && place->name != "one_element"};
  const std::optional<Pattern> kind = value_pattern(wrong);
  if (kind) patterns.push_back(*kind);
  if (!judged.judged.is_all() && !patterns.empty()) {
    patterns.front().text.insert(0, "in the sample, ");
  } else if (kind && !wrong.examined.typical.is_all()) {
    patterns.back().text.insert(0, "going by a sample, ");
  }
  return patterns;
}

std::string blame(const Program& program, std::span<const Step* const> suspects) {
  Names names;
  for (const Step* step : suspects) names.push_back(step_text(program, *step));
  if (names.size() == 1)
    return names.front() + " is the first to go wrong: given the inputs that it really got, ";
  return "the first to go wrong is " + listed(names, "or") +
         ": given the tensors shown before them, ";
}

/// The lines of a traced reference that an element comes from.
std::string source_sentence(const Program& program, const std::string& tensor,
                            const ElementDetail& detail) {
  const reference::ErrorOrigin& origin = detail.origin;
  const auto line_of = [&](int step) {
    return program.nodes[program.steps[step].node].source.where;
  };
  std::string text = fmt::format("In the reference, {} comes from {}", tensor,
                                 step_text(program, program.steps[detail.step]));
  if (origin.condition >= std::max<double>(notable_growth, origin.gain)) {
    text += ", and the bound allows for the cancellation at " + line_of(detail.step);
  } else if (origin.gain >= notable_growth) {
    const bool adds = contains({"add", "sub", "sum", "mean", "matmul", "linear"},
                               program.nodes[program.steps[origin.gain_step].node].op->name);
    text += fmt::format(", and the bound allows for the {} at {}",
                        adds ? "cancellation" : "growth of errors", line_of(origin.gain_step));
  }
  return text + ".";
}

void add_patterns(std::span<const Pattern> patterns, Explanation& explanation) {
  if (patterns.empty()) return;
  Names clauses;
  for (const Pattern& pattern : patterns) {
    explanation.patterns.push_back(pattern.name);
    clauses.push_back(pattern.text);
  }
  explanation.sentences.push_back(sentence_case(fmt::format("{}.", fmt::join(clauses, ", and "))));
  if (!patterns.back().advice.empty()) explanation.sentences.push_back(patterns.back().advice);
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
  const Observed observed{id, run.tensor(at.phase, id).get(), by_node ? Phase::train : at.phase};
  const TensorInfo& tensor = program.tensors[id];
  const Index worst = judged.comparison.worst;

  std::string evidence;
  std::vector<Pattern> patterns;
  Activity::begin(run.inputs.activity, "explaining");
  if (judged.whole && judged.is_wrong_as_a_whole()) {
    evidence = whole_evidence(*judged.whole, tensor);
    patterns = whole_patterns(*judged.whole);
  } else if (judged.broken_tie) {
    evidence = tie_evidence(*judged.broken_tie, tensor, worst);
    patterns = {{"tie_shares", "any split between tied elements is right, if it keeps the total"}};
  } else {
    // An earlier sentence may have the worst element already.
    const bool is_told = !explanation.sentences.empty() && id == at.tensor && worst == at.element;
    evidence =
        count_evidence(judged, tensor) + (is_told ? "" : worst_evidence(solver, observed, worst));
    patterns = element_patterns(solver, observed, judged);
  }

  const std::vector<const Step*> suspects = steps_since_last_seen(solver.inputs(), id);
  explanation.cause = Cause::defect;
  if (suspects.size() == 1) explanation.node = node_name(program, *suspects.front());
  explanation.sentences.push_back(fmt::format("On {}, {}{}.", context_text(run.context),
                                              by_node ? blame(program, suspects) : "", evidence));
  add_patterns(patterns, explanation);
  if (program.is_traced)
    explanation.sentences.push_back(
        source_sentence(program, tensor.name, solver.detail({observed.phase, id, worst})));
}

}  // namespace consistency
