#include "libconsistency/bounds/context_result.hpp"
#include "libconsistency/eval/evaluation.hpp"

namespace consistency {

std::map<const Step*, double> quantization_losses(const BoundInputs& inputs) {
  const Program& program = *inputs.program;
  const auto quantizes = [&](const Step& step) {
    return step.kind == Step::Kind::forward && program.nodes[step.node].quantizes();
  };
  Selection selection;
  for (const Step& step : program.steps) {
    if (!quantizes(step)) continue;
    const TensorId id = step.writes.front();
    const ElementSet all = ElementSet::all(element_count(program.tensors[id].shape));
    selection[id] = all.count() <= 1 << 12 ? all : all.thinned(64, 64);
  }
  if (selection.empty()) return {};

  // Only the values are used, and the screen is the quickest way to them.
  using Evaluation = reference::Evaluation<reference::Screen>;
  const std::vector<DType> dtypes = storage_dtypes(program, inputs.precision);
  const Evaluation::Sinks no_sinks = [](TensorId /*id*/) { return nullptr; };
  Evaluation evaluation(inputs, dtypes, selection, Phase::train);
  std::map<const Step*, double> losses;
  for (const Step* step : evaluation.steps()) {
    reference::LossMeter meter;
    evaluation.loss = &meter;
    if (!evaluation.run_in_parallel(*step, {}, {&no_sinks, 1})) break;
    const double loss = std::sqrt(meter.squared_errors / meter.squared_values);
    if (quantizes(*step) && std::isfinite(loss)) losses[step] = loss;
  }
  return losses;
}

}  // namespace consistency
