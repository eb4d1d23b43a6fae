#include "libconsistency/eval/evaluation.hpp"

#include <atomic>

#include "libconsistency/core/parallel.hpp"

namespace consistency::reference {
namespace {

std::string problem_with(const Port& port, const Node& node, const Tensor& indices) {
  return port.value_problem == nullptr ? "" : port.value_problem(node, indices);
}

void require_in_range(const Program& program, const Node& node, TensorId id,
                      const std::string& problem) {
  if (problem.empty()) return;
  const std::string subject = program.is_traced
                                  ? "An index of " + node.source.what + " at " + node.source.where
                                  : program.tensors[id].name;
  throw BadInput(subject + " is computed out of range: " + problem);
}

template <class Half>
const float* values_of_codes() {
  static const std::vector<float> values = [] {
    std::vector<float> table(1 << 16);
    for (std::uint16_t code = 0; float& value : table)
      value = static_cast<float>(std::bit_cast<Half>(code++));
    return table;
  }();
  return values.data();
}

/// An integer has no rounding error. Past 2^53 it cannot be followed, and may have wrapped.
template <class N>
N as_whole(const N& number) {
  const auto value = static_cast<double>(number.value());
  const auto [low, high] = number.reach();
  const bool is_certain = high - low < 1;
  if (!(std::abs(value) < 0x1p53) || (is_screen<N> && !is_certain))
    return number.estimated(value, INFINITY);
  return is_certain ? number.exactly(std::rint(value)) : number;
}

}  // namespace

template <class N>
Evaluation<N>::Evaluation(const BoundInputs& inputs, const std::vector<DType>& dtypes,
                          const Selection& selection, Phase phase)
    : inputs_(inputs),
      program_(*inputs.program),
      dtypes_(dtypes),
      selection_(selection),
      phase_(phase),
      sources_(program_.sources()),
      last_reader_(program_.tensors.size()),
      is_rounded_when_read_(program_.tensors.size()),
      columns_(program_.tensors.size()) {
  for (const Step& step : program_.steps) {
    for (const TensorId id : step.reads) {
      if (passes_rounding_on(step, id) && !inputs_.given[id]) is_rounded_when_read_[id] = true;
    }
  }
  const auto is_needed = [this](TensorId id) { return is_kept(id) || selection_.contains(id); };
  for (auto step = program_.steps.rbegin(); step != program_.steps.rend(); ++step) {
    if (std::ranges::none_of(step->writes, is_needed)) continue;
    steps_.push_back(&*step);
    for (const TensorId id : step->reads) {
      if (last_reader_[id] == nullptr) last_reader_[id] = &*step;
    }
  }
  std::ranges::reverse(steps_);
}

template <class N>
void Evaluation<N>::run(const Step& step, const N& zero, const Sinks& sinks) {
  run_in_parallel(step, zero, {&sinks, 1});
}

template <class N>
bool Evaluation<N>::run_in_parallel(const Step& step, const N& zero, std::span<const Sinks> sinks) {
  for (const TensorId id : step.writes) {
    if (!is_kept(id)) continue;
    const DType dtype = dtype_between_nodes(step, id);
    // Such a store rounds nothing, which a screen cannot tell: its numbers may stand for a wider
    // type.
    const bool is_idle =
        is_screen<N> &&
        dtype == arithmetic_of(program_.nodes[step.node], inputs_.precision).accumulate;
    columns_[id] = std::make_unique<Column<N>>(size(id), is_idle ? DType::f64 : dtype);
  }
  const Indices indices = check_indices(step, zero);
  std::atomic<bool> is_whole = true;
  in_parallel(std::ssize(sinks), 1, [&](Index thread, Index /*end*/) {
    if (!run_share(step, zero, sinks[thread], SliceTurns(thread, std::ssize(sinks)), indices))
      is_whole = false;
  });
  for (const TensorId id : step.reads) {
    if (last_reader_[id] == &step) columns_[id].reset();
  }
  return is_whole;
}

/// A reference follows an index as a plain integer, which cannot carry alternatives. The sources
/// were checked as they were drawn, unless the program was traced.
template <class N>
auto Evaluation<N>::check_indices(const Step& step, const N& zero) const -> Indices {
  Indices found = Indices::certain;
  const Node& node = program_.nodes[step.node];
  for (std::size_t input = 0; step.kind != Step::Kind::join && input < node.inputs.size();
       ++input) {
    const TensorId id = node.inputs[input];
    const Port& port = node.port(input);
    if (!port.reads_whole_numbers() || id == no_tensor || is_float(dtypes_[id]) ||
        (is_source(id) && !program_.is_traced))
      continue;
    if (port.follows_alternatives && port.value_problem == nullptr) continue;
    if (const SharedTensor& given = inputs_.given[id]) {
      const std::string problem = problem_with(port, node, *given);
      if (!problem.empty() && is_source(id))
        throw BadInput("In " + program_.tensors[id].name + ", " + problem);
      if (!problem.empty()) return Indices::out_of_range;
      continue;
    }

    Tensor values(DType::f64, program_.tensors[id].shape);
    for (Index i = 0; i < values.size(); ++i) {
      const N number = columns_[id]->at(i, zero);
      values.set(i, static_cast<double>(number.value()));
      const auto [low, high] = number.reach();
      if (!(high - low < 1) && !port.follows_alternatives) found = Indices::ambiguous;
    }
    require_in_range(program_, node, id, problem_with(port, node, values));
  }
  return found;
}

template <class N>
bool Evaluation<N>::run_share(const Step& step, const N& zero, const Sinks& sinks, SliceTurns turns,
                              Indices indices) {
  const Node& node = program_.nodes[step.node];
  NodeArgs<N> args{program_, node, arithmetic_of(node, inputs_.precision), phase_, zero, turns};
  args.on_tie = on_tie;
  args.loss = loss;
  allow_tensor_cores(step, args);
  args.sum_rules = SumRules::of(args.arithmetic, {});
  args.product_rules = SumRules::of(args.arithmetic, args.truncation);

  const auto writer = [&](TensorId id) -> Writer<N> {
    if (id == no_tensor) return {};
    Sink sink = sinks(id);
    if (Column<N>* const column = columns_[id].get()) {
      sink = [column, next = std::move(sink)](Index i, const N& number, double addend) {
        if (next) next(i, number, addend);
        column->set(i, number, addend);
      };
    }
    if (!sink) sink = [](Index /*i*/, const N& /*number*/, double /*addend*/) {};
    if (!is_float(dtypes_[id])) {
      sink = [next = std::move(sink)](Index i, const N& number, double addend) {
        next(i, as_whole(number), addend);
      };
    }
    if (indices == Indices::ambiguous) {
      sink = [next = std::move(sink)](Index i, const N& number, double addend) {
        next(i, number.estimated(static_cast<double>(number.value()), INFINITY), addend);
      };
    }
    return {std::move(sink), wanted_of(id)};
  };

  if (indices == Indices::out_of_range) {
    for (const TensorId id : step.writes)
      args.fill(writer(id), size(id), [&](Index /*i*/) { return zero.estimated(NAN, INFINITY); });
  } else if (std::ranges::any_of(step.writes, [this](TensorId id) { return size(id) > 0; })) {
    call_reference(step, args, writer);
  } else {
    // The reference could still loop over a huge axis of an empty tensor. Its sinks are made
    // anyway.
    for (const TensorId id : step.writes) writer(id);
  }
  const std::scoped_lock lock(consulted_mutex_);
  consulted_ |= args.consulted;
  return !turns.is_abandoned();
}

/// A fused kernel need not store what one node hands to the next. An optimizer's steps are separate
/// calls, and a tensor's own dtype is part of the definition, unless it was traced.
template <class N>
DType Evaluation<N>::dtype_between_nodes(const Step& step, TensorId id) {
  const Node& node = program_.nodes[step.node];
  const Arithmetic arithmetic = arithmetic_of(node, inputs_.precision);
  if (node.op->is_quantized && is_code(dtypes_[id])) return DType::f64;  // It is rounded already.
  if ((program_.tensors[id].dtype && !program_.is_traced) || node.op->is_optimizer ||
      !is_narrower(dtypes_[id], arithmetic.accumulate))
    return dtypes_[id];
  consulted_.add(Freedom::stored_intermediates);
  return arithmetic.freedoms.has(Freedom::stored_intermediates) && !is_rounded_when_read_[id]
             ? dtypes_[id]
             : arithmetic.accumulate;
}

template <class N>
bool Evaluation<N>::passes_rounding_on(const Step& step, TensorId id) const {
  return program_.is_traced && step.kind == Step::Kind::forward && is_float(dtypes_[id]) &&
         program_.nodes[step.node].op->commutes_with_rounding &&
         dtypes_[step.writes.front()] == dtypes_[id];
}

template <class N>
void Evaluation<N>::allow_tensor_cores(const Step& step, NodeArgs<N>& args) const {
  if (step.kind == Step::Kind::join || args.node.op->factors.empty()) return;
  std::vector<DType> factors;
  for (const int port : args.node.op->factors)
    factors.push_back(dtype_of_values(args.node.inputs[port]));
  if (step.kind == Step::Kind::backward) factors.push_back(dtypes_[step.result_grads.front()]);
  // A reference often widens what a fast kernel multiplies as it is.
  for (DType& factor : factors) {
    if (program_.is_traced) factor = narrower(factor, args.arithmetic.dtype);
    // Where they meet floats, other codes are widened first.
    if (factor == DType::e2m1) factor = DType::e4m3;
    if (is_code(factor) && !is_float(factor)) factor = args.arithmetic.dtype;
  }
  const std::optional<Truncation> truncation = Truncation::of(factors, args.arithmetic);
  if (!truncation || !args.allows(Freedom::tensor_cores)) return;
  args.truncation = truncation;
  if (std::ranges::all_of(factors, is_fp8)) args.consulted.add(Freedom::fast_fp8_sums);
}

template <class N>
DType Evaluation<N>::dtype_of_values(TensorId id) const {
  if (is_source(id) || program_.tensors[id].literal) return dtypes_[id];
  const Node& node = program_.nodes[program_.producer(id).node];
  if (node.op->rounds_to == nullptr) return dtypes_[id];
  return narrower(node.op->rounds_to(node).value_or(dtypes_[id]), dtypes_[id]);
}

template <class N>
void Evaluation<N>::call_reference(const Step& step, NodeArgs<N>& args,
                                   const std::function<Writer<N>(TensorId)>& writer) const {
  if (step.kind == Step::Kind::join) {
    const Reader<N> earlier = reader(step.reads[0], step, args);
    const Reader<N> later = reader(step.reads[1], step, args);
    return args.fill(writer(step.writes[0]), size(step.writes[0]),
                     [&](Index i) { return earlier[i] + later[i]; });
  }

  if (const HeldValues& held = args.node.constant; held.values) {
    return args.fill(writer(step.writes[0]), size(step.writes[0]), [&](Index i) {
      const N number = args.zero.given(held.values->at(i % held.values->size()));
      return held.error > 0 ? number.off_by(held.error) : number;
    });
  }

  const Definition<N>& definition = inputs_.definitions->of<N>(*args.node.op);
  for (const TensorId id : args.node.inputs) args.inputs.push_back(reader(id, step, args));
  if (args.node.op->picks_indices)
    args.shown_indices = inputs_.given[args.node.results.back()].get();
  if (args.node.op->is_quantized) {
    for (const TensorId id : args.node.results)
      args.shown_results.push_back(id == no_tensor ? nullptr : inputs_.given[id].get());
  }
  if (step.kind == Step::Kind::forward) {
    for (const TensorId id : args.node.results) args.results.push_back(writer(id));
    return definition.forward(args);
  }
  for (const TensorId id : step.result_grads) args.result_grads.push_back(reader(id, step, args));
  for (const GradientSlot& slot : step.input_grads)
    args.input_grads.emplace_back(writer(slot.tensor)).initial = reader(slot.initial, step, args);
  definition.backward(args);
}

template <class N>
Reader<N> Evaluation<N>::reader(TensorId id, const Step& step, const NodeArgs<N>& args) const {
  if (id == no_tensor) return {};
  const Tensor* const given = inputs_.given[id].get();
  const ReadError error = read_error(id, args.arithmetic);
  Reader<N> reader{given, columns_[id].get(),
                   error == ReadError::literal ? args.arithmetic.dtype : dtypes_[id], error,
                   &args.zero};
  if (program_.is_traced && is_float(dtypes_[id])) round_traced_operand(id, step, args, reader);
  if (!is_screen<N> || given == nullptr || reader.error != ReadError::none) return reader;
  if (given->dtype() == DType::f32) reader.plain = given->view().as<float>();
  if (given->dtype() == DType::f16 || given->dtype() == DType::bf16) {
    reader.codes = given->view().as<std::uint16_t>();
    reader.code_values =
        given->dtype() == DType::f16 ? values_of_codes<F16>() : values_of_codes<BF16>();
  }
  return reader;
}

template <class N>
void Evaluation<N>::round_traced_operand(TensorId id, const Step& step, const NodeArgs<N>& args,
                                         Reader<N>& reader) const {
  const Arithmetic& arithmetic = args.arithmetic;
  // Tensor cores take their factors in the storage type, however wide the reference keeps them.
  const bool is_wide_factor =
      !args.node.op->factors.empty() && is_narrower(arithmetic.dtype, dtypes_[id]);
  if (is_wide_factor && args.stores_intermediates()) {
    reader.dtype = arithmetic.dtype;
    reader.error = ReadError::stored;
  } else if (is_rounded_when_read_[id] && !passes_rounding_on(step, id) &&
             is_narrower(dtypes_[id], DType::f32) && args.allows(Freedom::stored_intermediates)) {
    reader.error = dtypes_[id] == arithmetic.accumulate ? ReadError::narrowed : ReadError::stored;
  }
}

template <class N>
ReadError Evaluation<N>::read_error(TensorId id, const Arithmetic& of_reader) const {
  if (program_.tensors[id].literal) return ReadError::literal;
  const bool is_quantized =
      is_code(dtypes_[id]) && program_.tensors[id].dtype && !program_.is_traced;
  if (!is_float(dtypes_[id]) || is_quantized) return ReadError::none;
  if (inputs_.given[id]) {
    if (inputs_.intermediates_are_copies && !is_source(id)) return ReadError::stored_copy;
    return inputs_.rounds_inputs ? ReadError::stored : ReadError::none;
  }
  const Arithmetic of_writer =
      arithmetic_of(program_.nodes[program_.producer(id).node], inputs_.precision);
  return is_narrower(of_reader.accumulate, narrower(of_writer.accumulate, dtypes_[id]))
             ? ReadError::narrowed
             : ReadError::none;
}

template <class N>
const ElementSet* Evaluation<N>::wanted_of(TensorId id) const {
  if (is_kept(id)) return nullptr;
  const auto selected = selection_.find(id);
  if (selected == selection_.end()) return &nothing_;
  return selected->second.is_all() ? nullptr : &selected->second;
}

#define INSTANTIATE(N) template class Evaluation<N>;
CONSISTENCY_FOR_EACH_NUMBER(INSTANTIATE)
#undef INSTANTIATE

}  // namespace consistency::reference
