#include "libconsistency/bounds/screening.hpp"

#include <stdexcept>

#include "libconsistency/bounds/screener.hpp"
#include "libconsistency/core/parallel.hpp"
#include "libconsistency/eval/evaluation.hpp"

namespace consistency {
namespace {

using reference::Evaluation;
using reference::Screen;
using reference::ScreenWide;

/// The types that the nodes accumulate in. Integers are exact in any number.
std::set<DType> accumulators_of(const BoundInputs& inputs) {
  std::set<DType> types;
  for (const Node& node : inputs.program->nodes) {
    const Arithmetic arithmetic = arithmetic_of(node, inputs.precision);
    if (is_float(arithmetic.dtype)) types.insert(arithmetic.accumulate);
  }
  return types;
}

/// One thread's screeners, one for each open tensor that the step writes.
std::vector<Screener> screeners_for(const Step& step, const BoundInputs& inputs,
                                    const std::vector<DType>& dtypes,
                                    std::span<const OpenTensor> tensors) {
  const auto is_written = [&](const OpenTensor& open) {
    return std::ranges::count(step.writes, open.tensor) > 0;
  };
  const Arithmetic arithmetic = arithmetic_of(inputs.program->nodes[step.node], inputs.precision);
  std::vector<Screener> screeners;
  screeners.reserve(std::ranges::count_if(tensors, is_written));
  for (const OpenTensor& open : tensors) {
    if (!is_written(open)) continue;
    const DType dtype = dtypes[open.tensor];
    screeners.emplace_back(open, dtype, arithmetic.rounds_stochastically_to(dtype) ? 1 : 0.5,
                           inputs.activity);
  }
  return screeners;
}

template <class N>
auto sinks_into(std::vector<Screener>& screeners) {
  return [&screeners](TensorId id) -> typename Evaluation<N>::Sink {
    const auto is_its = [id](const Screener& screener) { return screener.tensor().tensor == id; };
    if (std::ranges::count_if(screeners, is_its) == 1) {
      return [only = &*std::ranges::find_if(screeners, is_its)](
                 Index i, const N& number, double addend) { only->take(i, number, addend); };
    }
    return [&screeners, is_its](Index i, const N& number, double addend) {
      for (Screener& screener : screeners) {
        if (is_its(screener)) screener.take(i, number, addend);
      }
    };
  };
}

void settle(OpenTensor& open, ScreenFindings found) {
  if (found.seen < open.elements.count())
    throw std::logic_error("a reference left out an element that was asked for");
  open.result->comparison.merge({found.largest_share});
  open.result->coverage.merge(found.coverage);
  open.result->sharpness.merge(found.sharpness);
  open.elements = std::move(found.suspects);
  open.rejected = found.rejected;
}

template <class N>
std::optional<Freedoms> screen_in(const BoundInputs& inputs, const std::vector<DType>& dtypes,
                                  Phase phase, std::span<OpenTensor> tensors) {
  std::vector<ScreenFindings> found;
  found.reserve(tensors.size());
  Index total = 0;
  for (const OpenTensor& open : tensors) {
    found.push_back({.suspects = ElementSet(open.values->size())});
    total += open.elements.count();
  }
  Activity::begin(inputs.activity, "judging", total);

  const Selection selection = selection_of(tensors);
  Evaluation<N> evaluation(inputs, dtypes, selection, phase);
  for (const Step* step : evaluation.steps()) {
    std::vector<std::vector<Screener>> by_thread(ThreadTeam::size());
    std::vector<typename Evaluation<N>::Sinks> sinks;
    for (std::vector<Screener>& screeners : by_thread)
      sinks.push_back(sinks_into<N>(screeners = screeners_for(*step, inputs, dtypes, tensors)));
    if (!evaluation.run_in_parallel(*step, N(), sinks)) return {};
    for (std::vector<Screener>& screeners : by_thread) {
      for (Screener& screener : screeners)
        found[&screener.tensor() - tensors.data()].merge(screener.finish());
    }
  }
  for (std::size_t t = 0; t < tensors.size(); ++t) settle(tensors[t], std::move(found[t]));
  return evaluation.consulted();
}

template <class N>
ElementSet estimates_in(const BoundInputs& inputs, const std::vector<DType>& dtypes, Phase phase,
                        TensorId tensor, const ElementSet& elements,
                        reference::EstimateTable& table) {
  ElementSet unsure(elements.tensor_size());
  const typename Evaluation<N>::Sinks sinks = [&](TensorId id) -> typename Evaluation<N>::Sink {
    if (id != tensor) return nullptr;
    return [&](Index i, const N& number, double /*addend*/) {
      if (!elements.contains(i)) return;
      const auto value = static_cast<double>(number.value());
      if (!std::isfinite(value + number.variance())) return unsure.add(i);
      table.set(i,
                {value, static_cast<double>(number.value() - value), std::sqrt(number.variance())});
    };
  };
  const Selection selection{{tensor, elements}};
  Evaluation<N> evaluation(inputs, dtypes, selection, phase);
  for (const Step* step : evaluation.steps()) {
    if (!evaluation.run_in_parallel(*step, N(), {&sinks, 1})) return elements;
  }
  return unsure;
}

}  // namespace

bool computes_in_f64(const BoundInputs& inputs) {
  return accumulators_of(inputs).contains(DType::f64);
}

bool has_close_screen(const BoundInputs& inputs) {
  const std::set<DType> types = accumulators_of(inputs);
  return types == std::set{DType::f32} || types == std::set{DType::f64};
}

Selection selection_of(std::span<const OpenTensor> tensors) {
  Selection selection;
  for (const OpenTensor& open : tensors) {
    if (!open.elements.is_empty()) selection[open.tensor].add(open.elements);
  }
  return selection;
}

std::optional<Freedoms> screen(const BoundInputs& inputs, const std::vector<DType>& dtypes,
                               Phase phase, std::span<OpenTensor> tensors) {
  const auto is_many = [&](const OpenTensor& open) {
    return Effort(*inputs.program, open.tensor).is_many(open.values->size());
  };
  // A user's own reference costs the same for any number, so a screen would only add a call.
  if (inputs.program->custom ||
      !(has_close_screen(inputs) || std::ranges::any_of(tensors, is_many)))
    return {};
  return computes_in_f64(inputs) ? screen_in<ScreenWide>(inputs, dtypes, phase, tensors)
                                 : screen_in<Screen>(inputs, dtypes, phase, tensors);
}

ElementSet screen_estimates(const BoundInputs& inputs, const std::vector<DType>& dtypes,
                            Phase phase, TensorId tensor, const ElementSet& elements,
                            reference::EstimateTable& table) {
  if (inputs.program->custom) return elements;
  return computes_in_f64(inputs)
             ? estimates_in<ScreenWide>(inputs, dtypes, phase, tensor, elements, table)
             : estimates_in<Screen>(inputs, dtypes, phase, tensor, elements, table);
}

}  // namespace consistency
