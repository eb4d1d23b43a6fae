#include "libconsistency/power/ideal_kernel.hpp"

#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/eval/evaluation.hpp"
#include "libconsistency/random/counter_stream.hpp"

namespace consistency::power {
namespace {

using reference::Precise;
using reference::Sabotage;

bool same_values(const Tensor& a, const Tensor& b) {
  for (Index i = 0; i < a.size(); ++i) {
    if (error_ratio(a.at(i), b.at(i), 0) != 0) return false;
  }
  return true;
}

/// The fault in sums and products. None where the precision already allows as much.
std::optional<Sabotage::Plan> plan_for(Fault fault, const Precision& precision) {
  if (fault == Fault::last_term_dropped) return {{.drops_last_term = true}};
  if (fault == Fault::lost_update) return Sabotage::Plan();
  if (fault == Fault::tf32_inputs && precision.dtype == DType::f32 && !precision.tf32)
    return {{.tf32 = true}};
  if (fault != Fault::narrow_accumulator || is_narrower(precision.accumulate, DType::f32))
    return {};
  const DType half = precision.dtype == DType::bf16 ? DType::bf16 : DType::f16;
  return {{.accumulator = format_of(precision.accumulate == DType::f64 ? DType::f32 : half)}};
}

/// What the tensor's memory holds before the kernel runs, if not zeros.
const Tensor* earlier_contents(const Node& node, const Step& step, TensorId id,
                               const Tensors& inputs) {
  TensorId earlier = no_tensor;
  for (const GradientSlot& slot : step.input_grads) {
    if (slot.tensor == id) earlier = slot.initial;
  }
  if (step.kind == Step::Kind::forward) {
    const auto result = std::ranges::find(node.results, id) - node.results.begin();
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
      if (node.port(port).name == node.op->results[result].name) earlier = node.inputs[port];
    }
  }
  return earlier == no_tensor ? nullptr : inputs[earlier].get();
}

}  // namespace

IdealKernel::IdealKernel(BoundInputs basis, Seed seed)
    : basis_(std::move(basis)),
      seed_(seed),
      dtypes_(storage_dtypes(*basis_.program, basis_.precision)),
      exact_(basis_.given.size()),
      honest_(basis_.given) {
  for (const Step& step : basis_.program->steps) {
    const Tensors written = evaluate(step, honest_);
    for (const TensorId id : step.writes) {
      exact_[id] = written[id];
      honest_[id] = stored_as(written[id], dtypes_[id]);
    }
  }
}

Tensors IdealKernel::evaluate(const Step& step, const Tensors& inputs) const {
  const Program& program = *basis_.program;
  std::vector<std::shared_ptr<Tensor>> written(program.tensors.size());
  for (const TensorId id : step.writes)
    written[id] = std::make_shared<Tensor>(DType::f64, program.tensors[id].shape);
  reference::Evaluation<Precise>(*basis_.definitions, program, inputs, dtypes_, {}, Phase::train)
      .run(step, [&](const reference::Element<Precise>& element) {
        written[element.tensor]->set(element.index, static_cast<double>(element.number.value()));
      });
  return {written.begin(), written.end()};
}

SharedTensor IdealKernel::sabotaged(Fault fault, const Step& step, TensorId id,
                                    const Tensors& inputs) const {
  std::optional<Sabotage::Plan> plan = plan_for(fault, basis_.precision);
  if (!plan) return nullptr;
  Step alone = step;
  for (GradientSlot& slot : alone.input_grads) {
    if (slot.tensor != id) slot = {};
  }
  if (fault == Fault::lost_update) {
    Sabotage counting(*plan);
    evaluate(alone, inputs);
    if (counting.contended_updates == 0) return nullptr;
    double chosen = 0;
    CounterStream(seed_, "lost update").integer({&chosen, 1}, counting.contended_updates);
    plan->lost_update = 1 + static_cast<std::uint64_t>(chosen);
  }
  Sabotage sabotage(*plan);
  return evaluate(alone, inputs)[id];
}

SharedTensor IdealKernel::miswritten(const PlantedFault& plant, const Step& step, TensorId id,
                                     const Tensors& inputs, const Tensor& exact) const {
  const Tensor* const earlier =
      earlier_contents(basis_.program->nodes[step.node], step, id, inputs);
  const auto before = [&](Index i) { return earlier != nullptr ? earlier->at(i) : 0; };
  const bool is_gradient = step.kind == Step::Kind::backward;
  const auto own = [&](Index i) { return exact.at(i) - (is_gradient ? before(i) : 0); };
  const auto each = [&](auto value) {
    Tensor values(DType::f64, exact.shape());
    for (Index i = 0; i < values.size(); ++i) values.set(i, value(i));
    return share(std::move(values));
  };

  switch (plant.fault) {
    case Fault::tail_unwritten:
      return each([&, tail = exact.size() - exact.size() % vector_width](Index i) {
        return i < tail ? exact.at(i) : before(i);
      });
    case Fault::truncating_cast:
      if (!is_narrower(dtypes_[id], basis_.precision.accumulate)) return nullptr;
      return each([&, format = format_of(dtypes_[id])](Index i) {
        // Through the accumulate type, or a whole number that is a hair short would drop a step.
        const double value = format_of(basis_.precision.accumulate).round(exact.at(i));
        return std::trunc(value / format.ulp(value)) * format.ulp(value);
      });
    case Fault::constant_factor:
      return each([&](Index i) { return exact.at(i) + plant.relative_error * own(i); });
    case Fault::zero_gradient: return is_gradient ? each(before) : nullptr;
    case Fault::add_ignored: return each(own);
    default: return sabotaged(plant.fault, step, id, inputs);
  }
}

Tensors IdealKernel::with(const PlantedFault& plant, Spread spread) const {
  Tensors tensors = honest_;
  const Tensors& inputs = spread == Spread::downstream ? tensors : honest_;
  for (const Step& step : basis_.program->steps) {
    const bool is_reached =
        std::ranges::any_of(step.reads, [&](TensorId id) { return inputs[id] != honest_[id]; });
    const Tensors exact = is_reached ? evaluate(step, inputs) : exact_;
    for (const TensorId id : step.writes) {
      SharedTensor values = std::ranges::count(plant.target->tensors, id) > 0
                                ? miswritten(plant, step, id, inputs, *exact[id])
                                : nullptr;
      if (!values && !is_reached) continue;
      values = stored_as(values ? values : exact[id], dtypes_[id]);
      if (!same_values(*values, *honest_[id])) tensors[id] = std::move(values);
    }
  }
  return tensors;
}

}  // namespace consistency::power
