#include "libconsistency/explain/wrong_tensor.hpp"

#include "libconsistency/eval/evaluation.hpp"

namespace consistency {

Examined::Examined(const Effort& effort, const TensorResult& result)
    : typical(effort.typical_of(result.judged)), wrong(effort.few_of(result.wrong_elements)) {
  wrong.add(result.comparison.worst);
  all = typical;
  all.add(wrong);
  for (Index i = 0; i < std::min<Index>(all.tensor_size(), 8); ++i) all.add(i);
}

std::vector<Index> WrongTensor::sample(Index most) const {
  const Index stride = (examined.wrong.count() + most - 2) / (most - 1);
  std::vector<Index> elements{result.comparison.worst};
  for (Index seen = 0; const Index i : examined.wrong) {
    if (seen++ % stride == 0 && i != result.comparison.worst) elements.push_back(i);
  }
  return elements;
}

void WrongTensor::run_with(reference::ArithmeticFault fault, std::span<const Index> elements,
                           const std::function<void(Index, double)>& take) const {
  using Evaluation = reference::Evaluation<reference::Faulty>;
  const BoundInputs& inputs = solver.inputs();
  const std::vector<DType> dtypes = storage_dtypes(*inputs.program, inputs.precision);
  Selection selection{{observed.tensor, ElementSet(values.size())}};
  ElementSet& wanted = selection.begin()->second;
  for (const Index element : elements) wanted.add(element);

  const auto sinks = [&](TensorId id) -> Evaluation::Sink {
    if (id != observed.tensor) return nullptr;
    return [&](Index i, const reference::Faulty& number, double /*addend*/) {
      if (wanted.contains(i)) take(i, static_cast<double>(number.value()));
    };
  };
  Evaluation evaluation(inputs, dtypes, selection,
                        inputs.program->phase_for_bounds(observed.phase));
  try {
    for (const Step* step : evaluation.steps())
      evaluation.run(*step, reference::Faulty({&fault}), sinks);
  } catch (const BadInput&) {
    // The fault put a computed index out of range, so it gives no values to compare.
  }
}

}  // namespace consistency
