#pragma once

#include <optional>
#include <span>

#include "libconsistency/bounds/effort.hpp"
#include "libconsistency/bounds/sharpness.hpp"
#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/eval/bound_inputs.hpp"
#include "libconsistency/eval/selection.hpp"
#include "libconsistency/numbers/error_detail.hpp"

namespace consistency {

/// A tensor as a context computed it, to be held against its bounds.
struct Observed {
  TensorId tensor;
  const Tensor* values;
  Phase phase = Phase::train;
  const ElementSet* elements = nullptr;  ///< Those to judge. Null for all.
};

/// Elements that tie for a maximum, whose gradients are each possible but do not add up.
struct BrokenTie {
  Index elements;
  double total;
  double true_total;
};

/// The error of a whole tensor, relative to the true one. `size` is that of the L2 norms. `slope`
/// is the part that lies along the true tensor: -1 for zeros, and -2 for the wrong sign.
struct WholeError {
  double size = 0;
  double slope = 0;
};

/// How a tensor's error stands to those of simulated correct kernels.
struct WholeTest {
  WholeError error;
  WholeError limit;
  /// Rounding leaves an error that is small against the tensor, or against the terms that cancel in
  /// it.
  bool is_decided;

  /// Above 1 is wrong.
  double share() const {
    const double of_size = std::isinf(limit.size) ? 0 : error.size / limit.size;
    return std::max(of_size, std::abs(error.slope) / limit.slope);
  }
};

/// How an observed tensor stands to its bounds.
struct TensorResult {
  Comparison comparison;
  Coverage coverage;
  ElementSet judged{};
  ElementSet wrong_elements{};
  /// Set where too many elements look wrong to confirm each. `wrong_elements` is then a sample of
  /// them, and the count of failures an estimate.
  std::optional<ElementSet> suspects = {};
  std::optional<BrokenTie> broken_tie = {};
  Sharpness sharpness = {};
  std::optional<WholeTest> whole = {};  ///< Only where the elements' bounds are blunt.

  bool is_wrong() const { return comparison.failed > 0; }
  bool is_wrong_as_a_whole() const { return whole && whole->share() > 1; }
  /// Whether zeros or the wrong sign would have failed, or else zeros are right.
  bool is_decided() const;
  /// About the least relative error of the whole tensor that would have failed.
  double smallest_error_seen() const;
};

/// An observed tensor on its way through the solver's passes.
struct OpenTensor {
  TensorId tensor;
  const Tensor* values;
  ElementSet elements;  ///< Those that no pass has accepted yet.
  TensorResult* result;
  Outliers rejected = {};  ///< Those that lie farthest outside the last pass's bounds.
};

/// One element of one tensor, in one pass.
struct ElementRef {
  Phase phase;
  TensorId tensor;
  Index element;

  auto operator<=>(const ElementRef&) const = default;
};

/// All that the thorough pass knows of one element. Explanations are written from it.
struct ElementDetail {
  Bound bound;
  reference::ErrorOrigin origin;  ///< As it stands at the end of the element's own step.
  int step = 0;
  std::optional<reference::Ambiguity> ambiguity = {};  ///< The one that moves it most.
};

/// The quick bounds of some elements of a tensor.
struct TensorBounds {
  reference::EstimateTable estimates;
  DType dtype;
  SharedTensor initial;  ///< What `grad_req: add` started from.
  bool is_stochastic;

  double truth(Index i) const { return estimates.at(i).value; }
  Bound at(Index i) const {
    const reference::Estimate estimate = estimates.at(i);
    return {estimate, dtype, initial ? estimate.value - initial->at(i) : 0, is_stochastic};
  }
};

/// Derives the bounds that follow from one BoundInputs, for just the elements that it is asked
/// about. It runs the references in up to three passes, each dearer and wider than the last: the
/// screen, the quick pass and the thorough pass. Each takes the elements that the one before could
/// not accept, and only the third reports a failure. A tensor whose bounds are too wide to say much
/// is then tested as a whole. One with very many suspects is convicted on the worst and a sample.
///
/// It keeps what it found for a tensor that is wrong, so an explanation derives only what is new.
class Solver {
 public:
  explicit Solver(BoundInputs inputs);

  const BoundInputs& inputs() const { return inputs_; }

  /// A result for each tensor. They share the passes, which in a graph are most of the cost.
  std::vector<TensorResult> judge(std::span<const Observed> observed);
  /// Whether some element is wrong, for a few of each tensor. In large tensors even those few are
  /// dear, so there it takes the screen's word.
  bool rejects_any(std::span<const Observed> observed);
  /// The freedoms that have had a bearing on what it derived so far, allowed or not.
  Freedoms consulted() const { return consulted_; }
  /// Only whether each is wrong, which is much cheaper where most are. For the training pass.
  std::vector<bool> find_wrong(std::span<const Observed> observed);

  /// From the thorough pass, and from the quick pass. Each gives one for each element.
  std::vector<ElementDetail> details(std::span<const ElementRef> elements);
  std::vector<reference::Estimate> estimates(std::span<const ElementRef> elements);
  ElementDetail detail(const ElementRef& element) { return details({&element, 1}).front(); }
  /// The thorough pass for any number of elements, of which it keeps nothing.
  void for_each_detail(Phase phase, const Selection& selection,
                       const std::function<void(const ElementRef&, const ElementDetail&)>& visit);

  Effort effort(TensorId tensor) const { return {program_, tensor}; }
  /// Holds at least these elements. Valid until `forget`, or the next call that judges.
  const TensorBounds& bounds(Phase phase, TensorId tensor, const ElementSet& elements);
  /// Makes `bounds` ready for these elements, in one pass for them all.
  void prepare_bounds(Phase phase, const Selection& selection);
  /// Like `bounds`, but for any number of elements: if they are many, most are the screen's, which
  /// are a little narrower.
  TensorBounds rough_bounds(Phase phase, TensorId tensor, const ElementSet& elements);
  /// Frees the bounds that it has kept.
  void forget() { kept_.clear(); }

  /// Derives the bounds of some gradients, and tells `on_tie` of each pair of their node's input
  /// elements that tie for a maximum.
  void find_ties(const Selection& gradients, const OnTie& on_tie);

 private:
  class Judging;

  void test_blunt_tensors(Phase phase, std::vector<OpenTensor> tensors) const;

  struct KeptBounds {
    TensorBounds bounds;
    ElementSet known;

    void set(Index i, const reference::Estimate& estimate) {
      if (known.contains(i)) return;
      known.add(i);
      bounds.estimates.set(i, estimate);
    }
  };

  /// `visit(tensor)` gives a function, which these call for each selected element of that tensor:
  /// with its index, and its Bound or its ElementDetail.
  template <class Visit>
  void run_quick(Phase phase, const Selection& selection, Visit visit, const OnTie& on_tie = {});
  template <class Visit>
  void run_thorough(Phase phase, const Selection& selection, Visit visit);
  template <class N, class Visit>
  void run(Phase phase, const Selection& selection, Visit visit, const OnTie& on_tie);

  TensorBounds empty_bounds(TensorId tensor) const;
  KeptBounds& kept(Phase phase, TensorId tensor);
  void keep_quick_bounds(Phase phase, const Selection& selection, const OnTie& on_tie = {});
  Selection select(Phase phase, std::span<const ElementRef> elements) const;
  /// With the pass whose bounds it has.
  ElementRef in_phase_for_bounds(ElementRef element) const;
  Index size(TensorId id) const { return element_count(program_.tensors[id].shape); }

  BoundInputs inputs_;
  const Program& program_;
  std::vector<DType> dtypes_;
  std::map<std::pair<Phase, TensorId>, KeptBounds> kept_;
  std::map<ElementRef, ElementDetail> details_;
  Freedoms consulted_;
};

}  // namespace consistency
