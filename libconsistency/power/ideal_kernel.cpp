#include "libconsistency/power/ideal_kernel.hpp"

#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/eval/evaluation.hpp"
#include "libconsistency/random/counter_stream.hpp"

namespace consistency::power {
namespace {

using reference::ArithmeticFault;
using reference::Faulty;
using reference::Precise;

bool same_values(const Tensor& a, const Tensor& b) {
  for (Index i = 0; i < a.size(); ++i) {
    if (error_ratio(a.at(i), b.at(i), 0) != 0) return false;
  }
  return true;
}

/// How `fault` changes sums and products. Nothing if it is not that kind of fault, or if the
/// precision already allows it.
std::optional<ArithmeticFault> arithmetic_fault(Fault fault, const Precision& precision) {
  if (fault == Fault::last_term_dropped) return {{.drops_last_term = true}};
  if (fault == Fault::lost_update) return ArithmeticFault();
  if (fault >= Fault::in_codes)
    return {{.in_codes =
                 reference::code_faults.at(static_cast<std::size_t>(fault) - general_faults.size())
                     .fault}};
  if (fault == Fault::tf32_inputs && precision.dtype == DType::f32 && !precision.tf32)
    return {{.tf32 = ArithmeticFault::Tf32::rounded}};
  if (fault != Fault::narrow_accumulator || is_narrower(precision.accumulate, DType::f32))
    return {};
  const DType half = precision.dtype == DType::bf16 ? DType::bf16 : DType::f16;
  return {{.accumulator = format_of(precision.accumulate == DType::f64 ? DType::f32 : half)}};
}

/// What the tensor's memory holds before the kernel runs, if not zeros.
const Tensor* earlier_contents(const Node& node, const Step& step, TensorId id,
                               const Tensors& reads) {
  TensorId earlier = no_tensor;
  for (const GradientSlot& slot : step.input_grads) {
    if (slot.tensor == id) earlier = slot.initial;
  }
  if (step.kind == Step::Kind::join && !node.source.what.empty()) earlier = step.reads.front();
  if (step.kind == Step::Kind::forward) {
    const auto result = std::ranges::find(node.results, id) - node.results.begin();
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
      if (node.port(port).name == node.op->results[result].name) earlier = node.inputs[port];
    }
  }
  return earlier == no_tensor ? nullptr : reads[earlier].get();
}

}  // namespace

template <class N>
Tensors IdealKernel::evaluate(const Step& step, const Tensors& reads, const N& zero) const {
  const Program& program = *inputs_.program;
  const BoundInputs inputs{inputs_.definitions, &program, inputs_.precision, reads};
  const Selection selection = select_all(program, step.writes);
  Tensors written(program.tensors.size());
  reference::Evaluation<N>(inputs, dtypes_, selection, Phase::train)
      .run(step, zero, [&](TensorId id) {
        const auto values = std::make_shared<Tensor>(DType::f64, program.tensors[id].shape);
        written[id] = values;
        return [values](Index i, const N& number, double /*addend*/) {
          values->set(i, static_cast<double>(number.value()));
        };
      });
  return written;
}

IdealKernel::IdealKernel(BoundInputs inputs, Seed seed)
    : inputs_(std::move(inputs)),
      seed_(seed),
      dtypes_(storage_dtypes(*inputs_.program, inputs_.precision)),
      exact_(inputs_.given.size()),
      fault_free_(inputs_.given) {
  for (const Step& step : inputs_.program->steps) {
    const Tensors written = evaluate(step, fault_free_, Precise());
    for (const TensorId id : step.writes) {
      exact_[id] = written[id];
      fault_free_[id] = stored_as(written[id], dtypes_[id]);
    }
  }
}

SharedTensor IdealKernel::miscomputed(Fault fault, const Step& step, TensorId id,
                                      const Tensors& reads) const {
  std::optional<ArithmeticFault> plan = arithmetic_fault(fault, inputs_.precision);
  const Node& node = inputs_.program->nodes[step.node];
  if (!plan || (fault >= Fault::in_codes && !node.op->is_quantized && !node.quantizes()))
    return nullptr;
  Step alone = step;
  for (GradientSlot& slot : alone.input_grads) {
    if (slot.tensor != id) slot = {};
  }
  if (fault == Fault::lost_update) {
    ArithmeticFault counting = *plan;
    evaluate(alone, reads, Faulty({&counting}));
    if (counting.contended_updates == 0) return nullptr;
    double chosen = 0;
    CounterStream(seed_, "lost update").integer({&chosen, 1}, counting.contended_updates);
    plan->lost_update = 1 + static_cast<std::uint64_t>(chosen);
  }
  return evaluate(alone, reads, Faulty({&*plan}))[id];
}

SharedTensor IdealKernel::miswritten(const PlantedFault& planted, const Step& step, TensorId id,
                                     const Tensors& reads, const Tensor& exact) const {
  const Tensor* const earlier =
      earlier_contents(inputs_.program->nodes[step.node], step, id, reads);
  const auto before = [&](Index i) { return earlier != nullptr ? earlier->at(i) : 0; };
  const bool is_gradient =
      step.kind == Step::Kind::backward ||
      (inputs_.program->is_traced && inputs_.program->tensors[id].gradient_of != no_tensor);
  const auto own = [&](Index i) { return exact.at(i) - (is_gradient ? before(i) : 0); };
  const auto each = [&](auto value) {
    Tensor values(DType::f64, exact.shape());
    for (Index i = 0; i < values.size(); ++i) values.set(i, value(i));
    return share(std::move(values));
  };

  switch (planted.fault) {
    case Fault::tail_unwritten:
      return each([&, tail = exact.size() - exact.size() % vector_width](Index i) {
        return i < tail ? exact.at(i) : before(i);
      });
    case Fault::truncating_cast:
      if (!is_narrower(dtypes_[id], inputs_.precision.accumulate)) return nullptr;
      return each([&, format = format_of(dtypes_[id])](Index i) {
        // Round to the accumulate type first, or a value just under an integer would lose a step.
        const double value = format_of(inputs_.precision.accumulate).round(exact.at(i));
        return format.truncate(value);
      });
    case Fault::constant_factor:
      return each([&](Index i) { return exact.at(i) + planted.relative_error * own(i); });
    case Fault::zero_gradient: return is_gradient ? each(before) : nullptr;
    case Fault::add_ignored: return each(own);
    default: return miscomputed(planted.fault, step, id, reads);
  }
}

Tensors IdealKernel::with_fault(const PlantedFault& planted, Spread spread) const {
  Tensors tensors = fault_free_;
  const Tensors& reads = spread == Spread::downstream ? tensors : fault_free_;
  for (const Step& step : inputs_.program->steps) {
    const bool is_reached =
        std::ranges::any_of(step.reads, [&](TensorId id) { return reads[id] != fault_free_[id]; });
    const Tensors exact = is_reached ? evaluate(step, reads, Precise()) : exact_;
    for (const TensorId id : step.writes) {
      SharedTensor values = std::ranges::count(planted.target->tensors, id) > 0
                                ? miswritten(planted, step, id, reads, *exact[id])
                                : nullptr;
      if (!values && !is_reached) continue;
      values = stored_as(values ? values : exact[id], dtypes_[id]);
      if (!same_values(*values, *fault_free_[id])) tensors[id] = std::move(values);
    }
  }
  return tensors;
}

}  // namespace consistency::power
