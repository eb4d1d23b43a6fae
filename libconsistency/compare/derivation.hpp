#pragma once

#include <map>

#include "libconsistency/compare/basis.hpp"
#include "libconsistency/compare/bound.hpp"
#include "libconsistency/reference/evaluation.hpp"

namespace consistency {

/// Runs the references of one basis on tracked numbers. A quick pass covers everything and marks
/// the slices that need a closer look; a thorough pass then covers those.
class Derivation {
 public:
  struct Slice {
    const Step* step = nullptr;
    Index number = 0;
    TensorId tensor = no_tensor;
  };

  Derivation(const Basis& basis, Phase phase)
      : basis_(basis), phase_(phase), dtypes_(storage_dtypes(*basis.program, basis.precision)) {}

  std::function<void(reference::Entry, reference::Entry)> on_tie = {};

  /// Calls `visit(tensor, index, bound)` for each element of `targets`, and of what leads to them.
  template <class Visit>
  void quickly(const std::vector<TensorId>& targets, Visit visit) {
    const auto observe = [&](const Step& step, const auto& element,
                             const reference::Tracker& /*tracker*/) {
      at_ = {&step, element.slice, element.tensor};
      visit(element.tensor, element.index, bound_of(element));
    };
    if (basis_.precision.accumulate == DType::f64)
      return run<reference::QuickWide>(targets, false, observe);
    run<reference::Quick>(targets, false, observe);
  }

  /// Of the element that the quick pass is visiting.
  const Slice& current_slice() const { return at_; }

  void mark(const Slice& slice) {
    marked_slices_[slice.step].insert(slice.number);
    marked_tensors_.insert(slice.tensor);
  }

  /// Calls `visit(element, tracker)` for the marked elements, among others.
  template <class Visit>
  void thoroughly(Visit visit) {
    if (marked_tensors_.empty()) return;
    run<reference::Thorough>({marked_tensors_.begin(), marked_tensors_.end()}, true,
                             [&](const Step& /*step*/, const auto& element,
                                 const reference::Tracker& tracker) { visit(element, tracker); });
  }

  template <class N>
  Bound bound_of(const reference::Element<N>& element) const {
    return {element.number.estimate(), dtypes_[element.tensor], element.addend};
  }

 private:
  template <class N, class Observe>
  void run(const std::vector<TensorId>& targets, bool only_marked, Observe observe) {
    const Precision& precision = basis_.precision;
    reference::Tracker tracker({precision.dtype, precision.accumulate, precision.tf32,
                                basis_.rounds_inputs, basis_.intermediates_are_copies,
                                precision.flush_subnormals});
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
      const bool whole = !only_marked || evaluation.feeds_later_steps(*step);
      evaluation.run(*step, on_element, whole ? nullptr : &marked_slices_[step]);
    }
  }

  const Basis& basis_;
  Phase phase_;
  std::vector<DType> dtypes_;
  Slice at_;
  std::map<const Step*, std::set<Index>> marked_slices_;
  std::set<TensorId> marked_tensors_;
};

}  // namespace consistency
