#include "libconsistency/bounds/context_result.hpp"

#include <algorithm>
#include <deque>
#include <utility>

namespace consistency {
namespace {

/// With the indices that the kernel picked by order, and the scales and codes that it chose, where
/// it gave them as results. Near a tie any valid ones are right, and all that follows is judged by
/// them.
BoundInputs inputs_with_picks(const ContextRun& run) {
  BoundInputs inputs = run.inputs;
  const auto follow = [&](TensorId id) {
    if (id == no_tensor) return;
    const SharedTensor& trained = run.tensor(Phase::train, id);
    const SharedTensor& inferred = run.tensor(Phase::predict, id);
    if (!trained || !inferred || identical(*trained, *inferred))
      inputs.given[id] = trained ? trained : inferred;
  };
  for (const Node& node : inputs.program->nodes) {
    if (node.op->picks_indices) follow(node.results.back());
    if (node.op->is_quantized && node.op->results.size() > 1)
      std::ranges::for_each(node.results, follow);
  }
  return inputs;
}

bool has_inputs(const ContextRun& run, const BoundInputs& inputs) {
  return run.inputs.precision == inputs.precision && inputs_with_picks(run).given == inputs.given;
}

void judge_overall(std::span<const ContextRun> runs, std::size_t first,
                   std::vector<ContextResult>& results, bool with_gradients = true) {
  const Program& program = *runs[first].inputs.program;
  const auto solver = std::make_shared<Solver>(inputs_with_picks(runs[first]));
  std::vector<Observed> observed;
  std::deque<ElementSet> samples;
  std::vector<std::pair<TensorResult*, std::size_t>> result_of;
  for (std::size_t o = first; o < runs.size(); ++o) {
    if (!results[o].overall.empty() || !has_inputs(runs[o], solver->inputs())) continue;
    for (const Phase phase : program.phases()) {
      for (const TensorId id : program.compared(phase)) {
        const Tensor* const values = runs[o].tensor(phase, id).get();
        if (values == nullptr || (!with_gradients && program.tensors[id].gradient_of != no_tensor))
          continue;
        const auto twin = std::ranges::find_if(observed, [&](const Observed& one) {
          return one.tensor == id &&
                 program.phase_for_bounds(one.phase) == program.phase_for_bounds(phase) &&
                 identical(*one.values, *values);
        });
        results[o].overall_solver = solver;
        result_of.emplace_back(&results[o].overall[{phase, id}], twin - observed.begin());
        if (twin != observed.end()) continue;
        samples.push_back(runs[o].sampling.of(program, id, *values));
        observed.push_back({id, values, phase, &samples.back()});
      }
    }
  }
  const std::vector<TensorResult> found = solver->judge(observed);
  for (const auto& [of_tensor, one] : result_of) *of_tensor = found[one];
}

/// In a large trace, one wrong element of a gradient takes passes over the whole graph to confirm
/// and explain. Where a result is wrong already, that would say nothing new.
bool fails_on_its_results(std::span<const ContextRun> runs, std::vector<ContextResult>& results) {
  const Program& program = *runs.front().inputs.program;
  Index elements = 0;
  for (const TensorInfo& tensor : program.tensors) elements += element_count(tensor.shape);
  if (runs.size() > 1 || !program.is_traced || program.input_grads.empty() || elements < 1 << 19)
    return false;
  judge_overall(runs, 0, results, /*with_gradients=*/false);
  const bool fails = std::ranges::any_of(results.front().overall,
                                         [](const auto& one) { return one.second.is_wrong(); });
  if (!fails) results.front() = {};
  return fails;
}

void judge_by_node(const ContextRun& run, ContextResult& result) {
  // A fast kernel need not go on from its own results, as the reference did.
  if (run.inputs.program->is_traced) return;
  std::vector<Observed> observed;
  bool shows_intermediates = false;
  for (const Step& step : run.inputs.program->steps) {
    for (const TensorId id : step.reads) {
      shows_intermediates |= !run.inputs.given[id] && run.tensor(Phase::train, id);
    }
    for (const TensorId id : step.writes) {
      if (const SharedTensor& values = run.tensor(Phase::train, id))
        observed.push_back({id, values.get()});
    }
  }
  if (!shows_intermediates) return;
  std::deque<ElementSet> samples;
  for (Observed& one : observed)
    one.elements =
        &samples.emplace_back(run.sampling.of(*run.inputs.program, one.tensor, *one.values));
  result.node_solver = std::make_shared<Solver>(run.inputs_by_node());
  std::vector<TensorResult> found = result.node_solver->judge(observed);
  for (std::size_t c = 0; c < observed.size(); ++c)
    result.by_node[observed[c].tensor] = std::move(found[c]);
}

bool has_wrong_node(const ContextResult& result) {
  return std::ranges::any_of(result.by_node,
                             [](const auto& node) { return node.second.is_wrong(); });
}

/// Where each node is right on exactly the values that it read, the whole is right too.
void conclude_from_nodes(const ContextRun& run, ContextResult& result) {
  const Program& program = *run.inputs.program;
  if (!run.pass(Phase::train).intermediates_are_exact || has_wrong_node(result)) return;

  decltype(result.overall) overall;
  for (const Phase phase : program.phases()) {
    for (const TensorId id : program.compared(phase)) {
      const SharedTensor& values = run.tensor(phase, id);
      if (!values) continue;
      if (program.phase_for_bounds(phase) != Phase::train || !result.by_node.contains(id) ||
          !identical(*values, *run.tensor(Phase::train, id)))
        return;
      overall[{phase, id}] = result.by_node.at(id);
    }
  }
  result.overall = std::move(overall);
}

}  // namespace

BoundInputs ContextRun::inputs_by_node() const {
  BoundInputs with_intermediates = inputs;
  with_intermediates.given = pass(Phase::train).tensors;
  with_intermediates.given.resize(inputs.given.size());
  with_intermediates.intermediates_are_copies = !pass(Phase::train).intermediates_are_exact;
  return with_intermediates;
}

TensorId ContextResult::first_wrong(const ContextRun& run, Phase phase, TensorId id) const {
  const SharedTensor& trained = run.tensor(Phase::train, id);
  if (!trained || !identical(*run.tensor(phase, id), *trained)) return no_tensor;
  const Program& program = *run.inputs.program;
  // Tensors are numbered in the order in which they are computed.
  for (const TensorId earlier : program.leading_to(id)) {
    const auto of_tensor = by_node.find(earlier);
    if (of_tensor != by_node.end() && of_tensor->second.is_wrong()) return earlier;
  }
  return no_tensor;
}

bool ContextResult::is_wrong(const ContextRun& run, Phase phase, TensorId id) const {
  const auto of_tensor = overall.find({phase, id});
  return (of_tensor != overall.end() && of_tensor->second.is_wrong()) ||
         (run.tensor(phase, id) && first_wrong(run, phase, id) != no_tensor);
}

std::vector<ContextResult> judge(std::span<const ContextRun> runs) {
  std::vector<ContextResult> results(runs.size());
  bool has_wrong_run = false;
  for (std::size_t o = 0; o < runs.size(); ++o) {
    judge_by_node(runs[o], results[o]);
    // The memory limit has room for the bounds of one run that fails. The others derive them again.
    if (has_wrong_node(results[o]) && std::exchange(has_wrong_run, true))
      results[o].node_solver->forget();
    conclude_from_nodes(runs[o], results[o]);
  }
  if (!runs.empty() && fails_on_its_results(runs, results)) return results;
  for (std::size_t o = 0; o < runs.size(); ++o) {
    if (results[o].overall.empty()) judge_overall(runs, o, results);
    judge_ties(runs[o], results[o]);
  }
  return results;
}

}  // namespace consistency
