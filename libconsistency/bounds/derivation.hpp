#pragma once

#include <map>

#include "libconsistency/bounds/bound.hpp"
#include "libconsistency/bounds/bound_inputs.hpp"
#include "libconsistency/eval/evaluation.hpp"

namespace consistency {

inline reference::Tracker::Model model_of(const BoundInputs& basis) {
  const Precision& precision = basis.precision;
  return {precision.dtype,     precision.accumulate,           precision.tf32,
          basis.rounds_inputs, basis.intermediates_are_copies, precision.flush_subnormals};
}

/// Runs the references of one basis on tracked numbers. Each pass marks the slices that need a
/// closer look, and the next covers those.
class Derivation {
 public:
  struct Slice {
    const Step* step = nullptr;
    Index number = 0;
    TensorId tensor = no_tensor;
  };

  Derivation(const BoundInputs& basis, Phase phase)
      : basis_(basis), phase_(phase), dtypes_(storage_dtypes(*basis.program, basis.precision)) {}

  std::function<void(reference::Entry, reference::Entry)> on_tie = {};

  /// Calls `visit(tensor, index, bound)` for each element of `targets`, and of what leads to them.
  template <class Visit>
  void quickly(const std::vector<TensorId>& targets, Visit visit) {
    run_quick(targets, nullptr, visit);
  }

  /// The same for the marked elements, among others. It clears the marks first.
  template <class Visit>
  void quickly_where_marked(Visit visit) {
    Marks marks = std::exchange(marks_, {});
    if (!marks.tensors.empty())
      run_quick({marks.tensors.begin(), marks.tensors.end()}, &marks, visit);
  }

  /// Of the element that the quick pass is visiting.
  const Slice& current_slice() const { return at_; }

  void mark(const Slice& slice) {
    marks_.slices[slice.step].insert(slice.number);
    marks_.tensors.insert(slice.tensor);
  }

  void forget_marks() { marks_ = {}; }

  /// Calls `visit(element, tracker)` for the marked elements, among others.
  template <class Visit>
  void thoroughly(Visit visit) {
    if (marks_.tensors.empty()) return;
    run<reference::Thorough>({marks_.tensors.begin(), marks_.tensors.end()}, &marks_,
                             [&](const Step& /*step*/, const auto& element,
                                 const reference::Tracker& tracker) { visit(element, tracker); });
  }

  template <class N>
  Bound bound_of(const reference::Element<N>& element) const {
    return {element.number.estimate(), dtypes_[element.tensor], element.addend};
  }

 private:
  struct Marks {
    std::map<const Step*, std::set<Index>> slices;
    std::set<TensorId> tensors;
  };

  template <class Visit>
  void run_quick(const std::vector<TensorId>& targets, Marks* only, Visit visit) {
    const auto observe = [&](const Step& step, const auto& element,
                             const reference::Tracker& /*tracker*/) {
      at_ = {&step, element.slice, element.tensor};
      visit(element.tensor, element.index, bound_of(element));
    };
    if (basis_.precision.accumulate == DType::f64)
      return run<reference::QuickWide>(targets, only, observe);
    run<reference::Quick>(targets, only, observe);
  }

  template <class N, class Observe>
  void run(const std::vector<TensorId>& targets, Marks* only, Observe observe) {
    reference::Tracker tracker(model_of(basis_));

    reference::Evaluation<N> evaluation(*basis_.definitions, *basis_.program, basis_.given, dtypes_,
                                        targets, phase_);
    evaluation.on_tie = on_tie;
    for (const Step* step : evaluation.steps()) {
      tracker.step = static_cast<int>(step - basis_.program->steps.data());
      const auto wrote = [&, repeats =
                                 basis_.program->nodes[step->node].op->is_optimizer](TensorId id) {
        tracker.count_roundings_after(
            repeats ? std::optional<std::uint64_t>(id - step->writes.front()) : std::nullopt);
      };
      const auto on_element = [&](const reference::Element<N>& element) {
        wrote(element.tensor);
        observe(*step, element, tracker);
      };
      wrote(step->writes.back());
      const bool whole = only == nullptr || evaluation.feeds_later_steps(*step);
      evaluation.run(*step, on_element, whole ? nullptr : &only->slices[step]);
    }
  }

  const BoundInputs& basis_;
  Phase phase_;
  std::vector<DType> dtypes_;
  Slice at_;
  Marks marks_;
};

}  // namespace consistency
