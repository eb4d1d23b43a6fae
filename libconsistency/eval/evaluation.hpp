#pragma once

#include <memory>

#include "libconsistency/core/parallel.hpp"
#include "libconsistency/eval/definitions.hpp"
#include "libconsistency/graph/program.hpp"

namespace consistency::reference {

template <class N>
struct Element {
  TensorId tensor;
  Index index;
  const N& number;
  double addend;  ///< What `grad_req: add` added to the existing gradient.
  Index slice;
};

/// Runs a program's references, a step at a time and in order, on the number type N.
///
/// A step reads a tensor from `given` where it is there, even if an earlier step computed it. So
/// with a context's intermediates given, each node runs on the inputs that it really got.
template <class N>
class Evaluation {
 public:
  /// Plans the steps that lead to `targets`.
  Evaluation(const Definitions& definitions, const Program& program, const Tensors& given,
             const std::vector<DType>& dtypes, const std::vector<TensorId>& targets, Phase phase)
      : definitions_(definitions),
        program_(program),
        given_(given),
        dtypes_(dtypes),
        phase_(phase),
        sources_(program.sources()),
        last_reader_(program.tensors.size()),
        columns_(program.tensors.size()) {
    for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
      const bool writes_target =
          std::ranges::find_first_of(step->writes, targets) != step->writes.end();
      if (!writes_target && !feeds_later_steps(*step)) continue;
      steps_.push_back(&*step);
      for (const TensorId id : step->reads) {
        if (last_reader_[id] == nullptr) last_reader_[id] = &*step;
      }
    }
    std::ranges::reverse(steps_);
  }

  std::function<void(Entry, Entry)> on_tie = {};

  /// To be run in this order.
  const std::vector<const Step*>& steps() const { return steps_; }

  /// Whether later steps read what this one computes, so that all of it must run.
  bool feeds_later_steps(const Step& step) const {
    return std::ranges::any_of(step.writes, [&](TensorId id) { return is_kept(id); });
  }

  /// Shows `observe` each element that the step computes, in `slices` or else in all of them.
  template <class Observer>
  void run(const Step& step, const Observer& observe, const std::set<Index>* slices = nullptr) {
    open(step);
    run_slices(step, observe, SliceCursor(slices));
    close(step);
  }

  /// Runs all of the step on as many threads as there are observers, each with its own.
  template <class Observer>
  void run_in_parallel(const Step& step, std::span<const Observer> observers) {
    const Tracker::Model model = Tracker::current().model;
    open(step);
    ThreadTeam::run(std::ssize(observers), [&](Index thread) {
      const Tracker own(model);
      run_slices(step, observers[thread], SliceCursor(thread, std::ssize(observers)));
    });
    close(step);
  }

 private:
  void open(const Step& step) {
    for (const TensorId id : step.writes) {
      if (is_kept(id)) columns_[id] = std::make_unique<Column<N>>(size(id), dtypes_[id]);
    }
  }

  void close(const Step& step) {
    for (const TensorId id : step.reads) {
      if (last_reader_[id] == &step) columns_[id].reset();
    }
  }

  template <class Observer>
  void run_slices(const Step& step, const Observer& observe, SliceCursor cursor) const {
    NodeArgs<N> args{program_, program_.nodes[step.node], cursor, phase_};
    args.on_tie = on_tie;
    const auto writer_of = [&](TensorId id) { return writer(id, observe, cursor); };
    for (const TensorId id : args.node.inputs) args.inputs.push_back(reader(id));

    if (step.kind == Step::Kind::forward) {
      for (const TensorId id : args.node.results) args.results.push_back(writer_of(id));
      definitions_.of<N>(*args.node.op).forward(args);
    } else if (step.kind == Step::Kind::backward) {
      for (const TensorId id : step.result_grads) args.result_grads.push_back(reader(id));
      for (const GradientSlot& slot : step.input_grads) {
        args.input_grads.emplace_back(writer_of(slot.tensor)).initial = reader(slot.initial);
      }
      definitions_.of<N>(*args.node.op).backward(args);
    } else {
      const Reader<N> earlier = reader(step.reads[0]);
      const Reader<N> later = reader(step.reads[1]);
      const Writer<N> total = writer_of(step.writes[0]);
      args.elements(size(step.writes[0]), [&](Index i) { total.set(i, earlier[i] + later[i]); });
    }
  }

  Index size(TensorId id) const { return element_count(program_.tensors[id].shape); }
  bool is_kept(TensorId id) const { return last_reader_[id] != nullptr && !given_[id]; }

  Reader<N> reader(TensorId id) const {
    if (id == no_tensor) return {};
    Reader<N> reader{given_[id].get(), columns_[id].get(), dtypes_[id],
                     std::ranges::count(sources_, id) == 0, program_.tensors[id].literal};
    if constexpr (std::is_same_v<N, Screen>) {
      const Tracker::Model& model = Tracker::current().model;
      const bool has_error = reader.is_literal || model.rounds_inputs ||
                             (reader.is_intermediate && model.intermediates_are_copies);
      if (given_[id] && given_[id]->dtype() == DType::f32 && !has_error)
        reader.plain = given_[id]->view().template as<float>();
    }
    return reader;
  }

  template <class Observer>
  Writer<N> writer(TensorId id, const Observer& observe, const SliceCursor& cursor) const {
    if (id == no_tensor) return {};

    Column<N>* const column = columns_[id].get();
    return {[id, column, &observe, &cursor](Index i, const N& number, double addend) {
      observe(Element<N>{id, i, number, addend, cursor.current()});
      if (column != nullptr) column->set(i, number, addend);
    }};
  }

  const Definitions& definitions_;
  const Program& program_;
  const Tensors& given_;
  const std::vector<DType>& dtypes_;
  Phase phase_;
  std::vector<TensorId> sources_;
  std::vector<const Step*> steps_;
  std::vector<const Step*> last_reader_;
  std::vector<std::unique_ptr<Column<N>>> columns_;
};

}  // namespace consistency::reference
