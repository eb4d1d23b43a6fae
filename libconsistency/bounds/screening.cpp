#include "libconsistency/bounds/screening.hpp"

namespace consistency {
namespace {

using reference::Screen;

/// Screens one claim on one thread. Elements gather in a batch, for vector code to judge.
class alignas(64) ClaimScreener {
 public:
  ClaimScreener(const Observed& claim, const Step& producer, DType dtype)
      : values_(*claim.values),
        tensor_(claim.tensor),
        producer_(producer),
        format_(format_of(dtype)) {}

  TensorId tensor() const { return tensor_; }

  void take(const reference::Element<Screen>& element) {
    const Index i = count_++;
    claimed_[i] = values_.at(element.index);
    truths_[i] = element.number.value();
    variances_[i] = element.number.variance();
    addends_[i] = element.addend;
    elements_[i] = element.index;
    slices_[i] = element.slice;
    if (i + 1 == batch_size) judge_batch();
  }

  void report(TensorResult& verdict, Derivation& next) {
    judge_batch();
    verdict.comparison.merge({share_});
    verdict.coverage.merge(coverage_);
    for (Index i = 0; i < std::ssize(suspects_); ++i) {
      if (suspects_[i]) verdict.suspect(i, std::ssize(suspects_));
    }
    for (const Index slice : suspect_slices_) next.mark({&producer_, slice, tensor_});
  }

 private:
  static constexpr Index batch_size = 128;
  template <class T>
  using Batch = std::array<T, batch_size>;

  [[gnu::noinline]] void judge_batch() {
    Batch<double> shares;
    const Index acquitted = vectorised([&, format = format_, count = count_] {
      const double ceiling = format.largest() / 2;
      Index passed = 0, zeros = 0, clear_of_zero = 0;
      std::int64_t most = 0;  // The bits of shares are in the order of their values.
      for (Index i = 0; i < count; ++i) {
        const double size = std::abs(truths_[i]);
        const double spread = reference::sigmas_allowed * std::sqrt(variances_[i]);
        const double radius = radius_in(format, size, spread, addends_[i]);
        shares[i] = size + spread < ceiling ? std::abs(claimed_[i] - truths_[i]) / radius : 2;
        const Index passes = shares[i] <= 1 ? 1 : 0;
        passed += passes;
        zeros += passes & static_cast<Index>(size == 0);
        clear_of_zero += passes & static_cast<Index>(size > radius);
        most = std::max(most, std::bit_cast<std::int64_t>(shares[i]) & -passes);
      }
      share_ = std::max(share_, std::bit_cast<double>(most));
      coverage_.merge({.elements = passed, .zeros = zeros, .rejects_zeros = clear_of_zero > 0});
      return passed;
    });
    for (Index i = 0; acquitted < count_ && i < count_; ++i) {
      if (shares[i] <= 1) continue;
      suspects_.resize(values_.size());
      suspects_[elements_[i]] = true;
      if (suspect_slices_.empty() || suspect_slices_.back() != slices_[i])
        suspect_slices_.push_back(slices_[i]);
    }
    count_ = 0;
  }

  Batch<Index> elements_, slices_;
  Batch<double> claimed_, truths_, variances_, addends_;
  Index count_ = 0;
  const Tensor& values_;
  TensorId tensor_;
  const Step& producer_;
  FloatFormat format_;
  double share_ = 0;
  Coverage coverage_;
  std::vector<bool> suspects_;
  std::vector<Index> suspect_slices_;
};

/// What one thread sees of one step.
class StepScreener {
 public:
  StepScreener(const Docket& docket, const Step& step, const std::vector<DType>& dtypes) {
    for (const TensorId id : step.writes)
      claims_.insert(claims_.end(), docket.on[id].begin(), docket.on[id].end());
    screeners_.reserve(claims_.size());
    for (const std::size_t c : claims_)
      screeners_.emplace_back(docket.claims[c], step, dtypes[docket.claims[c].tensor]);
  }

  void operator()(const reference::Element<Screen>& element) const {
    for (ClaimScreener& screener : screeners_) {
      if (screener.tensor() == element.tensor) screener.take(element);
    }
  }

  void report(std::span<TensorResult> verdicts, Derivation& next) {
    for (std::size_t i = 0; i < claims_.size(); ++i)
      screeners_[i].report(verdicts[claims_[i]], next);
  }

 private:
  std::vector<std::size_t> claims_;
  mutable std::vector<ClaimScreener> screeners_;
};

void screen_steps(const BoundInputs& basis, const Docket& docket, std::span<TensorResult> verdicts,
                  Derivation& next) {
  const std::vector<DType> dtypes = storage_dtypes(*basis.program, basis.precision);
  const reference::Tracker tracker(model_of(basis));
  reference::Evaluation<Screen> evaluation(*basis.definitions, *basis.program, basis.given, dtypes,
                                           docket.targets, docket.phase);
  for (const Step* step : evaluation.steps()) {
    std::vector<StepScreener> screeners;
    while (screeners.size() < ThreadTeam::size()) screeners.emplace_back(docket, *step, dtypes);
    evaluation.run_in_parallel<StepScreener>(*step, screeners);
    for (StepScreener& screener : screeners) screener.report(verdicts, next);
  }
}

}  // namespace

bool screen(const BoundInputs& basis, const Docket& docket, std::span<TensorResult> verdicts,
            Derivation& next) {
  // A user's own reference costs the same for any number, so a screen would only add a call.
  if (!Screen::suits(model_of(basis)) || basis.program->custom) return false;
  try {
    screen_steps(basis, docket, verdicts, next);
    return true;
  } catch (const reference::ScreenGivesUp&) {
    for (const auto& claims : docket.on) {
      for (const std::size_t c : claims) verdicts[c] = {};
    }
    next.forget_marks();
    return false;
  }
}

}  // namespace consistency
