#include "libconsistency/explain/defect.hpp"

#include <fmt/core.h>

#include "libconsistency/explain/patterns.hpp"
#include "libconsistency/explain/wording.hpp"

namespace consistency {

void describe_defect(const Side& side, const Spot& spot, const Examination* of_spot,
                     Explanation& explanation) {
  const Outcome& outcome = side.outcome;
  const Program& program = *outcome.basis.program;
  const TensorId first_wrong = side.judgement.first_wrong(outcome, spot.phase, spot.tensor);
  const bool by_node = first_wrong != no_tensor;
  const TensorId id = by_node ? first_wrong : spot.tensor;
  const Verdict& verdict =
      by_node ? side.judgement.by_node.at(id) : side.judgement.overall.at({spot.phase, id});
  const Basis basis = by_node ? outcome.node_basis() : outcome.basis;
  const Tensor& values = *outcome.tensor(spot.phase, id);
  const Index worst = verdict.comparison.worst;

  std::optional<Examination> fresh;
  if (of_spot == nullptr || id != spot.tensor || worst != spot.element)
    fresh = examine(basis, Spot{spot.phase, id, worst});
  const Examination& examination = fresh ? *fresh : *of_spot;

  const TensorInfo& tensor = program.tensors[id];
  const std::string evidence = fmt::format(
      "{} of {} of {} {} beyond what rounding allows, and at worst {} is {} instead of {}",
      verdict.comparison.failed, counted(values.size(), "element"), tensor.name,
      verdict.comparison.failed == 1 ? "is" : "are", element_text(tensor.name, tensor.shape, worst),
      value_text(values.at(worst), values.dtype()),
      value_text(examination.bound.estimate.value, values.dtype()));
  const Step& step = program.producer(id);
  if (by_node || program.nodes.size() == 1) explanation.node = node_name(program, step);
  explanation.cause = Cause::defect;
  explanation.sentences.push_back(
      by_node ? fmt::format(
                    "On {}, {} is the first to go wrong: given the inputs that it really got, {}.",
                    context_text(outcome.context), step_text(program, step), evidence)
              : fmt::format("On {}, {}.", context_text(outcome.context), evidence));

  Names clauses;
  for (const std::optional<Pattern>& pattern :
       {place_pattern(verdict.wrong_elements, tensor.shape),
        value_pattern(basis, {id, &values}, verdict, examination)}) {
    if (!pattern) continue;
    explanation.patterns.push_back(pattern->name);
    clauses.push_back(pattern->text);
  }
  if (!clauses.empty())
    explanation.sentences.push_back(sentence_case(clauses.front()) +
                                    (clauses.size() > 1 ? ", and " + clauses.back() : "") + ".");
}

}  // namespace consistency
