#include "libconsistency/bounds/whole_tensor.hpp"

#include "libconsistency/eval/evaluation.hpp"

namespace consistency {
namespace {

using reference::Perturbation;
using reference::Perturbed;

/// More runs can only widen the limits. So a few acquit a tensor, and it takes all to convict one.
constexpr int fewest_runs = 6;
constexpr int most_runs = 32;
/// A kernel may err by this many times the worst simulated one.
constexpr WholeError margin{.size = 1.5, .slope = 2};
/// Smaller errors are left to the bounds of single elements, which know more of a kernel's
/// freedoms.
constexpr double least_error = 0.01;

/// The squared size of an error, and its inner product with the true tensor.
struct ErrorSums {
  long double squares = 0;
  long double along_truth = 0;

  void add(double value, double truth) {
    if (!std::isfinite(truth)) return;
    const long double error = std::isfinite(value) ? value - truth : INFINITY;
    squares += error * error;
    if (std::isfinite(error)) along_truth += error * truth;
  }
};

/// One observed tensor, beside the true one and the errors of the runs so far.
class Candidate {
 public:
  Candidate(const OpenTensor& open, DType dtype)
      : open_(open), dtype_(dtype), truth_(open.elements.count()) {
    if (open.elements.is_all()) return;
    for (const Index element : open.elements) sample_.push_back(element);
  }

  const OpenTensor& tensor() const { return open_; }

  void take(int run, Index element, const Perturbed& number) {
    if (!open_.elements.contains(element)) return;
    const Index i =
        sample_.empty() ? element : std::ranges::lower_bound(sample_, element) - sample_.begin();
    const double stored = format_of(dtype_).round(number.value());
    if (run > 0) return of_run_.add(stored, truth_[i]);
    truth_[i] = std::isfinite(stored) ? number.value() : stored;
    if (!std::isfinite(stored)) return;
    truth_squares_ += static_cast<long double>(truth_[i]) * truth_[i];
    if (std::isfinite(number.squared_terms())) {
      term_squares_ += number.squared_terms();
      largest_terms_ = std::max(largest_terms_, std::sqrt(number.squared_terms()));
    }
    observed_.add(open_.values->at(element), truth_[i]);
  }

  void end_run(bool has_departed) {
    const WholeError error = relative(std::exchange(of_run_, {}));
    widen(worst_, error);
    if (!has_departed) widen(worst_by_rounding_, error);
  }

  /// Whether the tensor is small only because its terms cancel, and the bounds are tight for those.
  bool has_tight_bounds() const {
    return open_.result->sharpness.widest_reach < largest_terms_ / 32;
  }
  bool is_within_limits() const { return test().share() <= 1; }

  /// A measure convicts only where rounding alone leaves it well short of the tensor itself. Past
  /// that the runs are chaotic, and say nothing of what a real kernel may give.
  WholeTest test() const {
    const WholeError of_rounding = limit_for(worst_by_rounding_);
    const bool sees_size = of_rounding.size < 0.75 || is_small_against_terms(of_rounding.size) ||
                           margin.size * worst_by_rounding_.size <= least_size() / scale();
    const bool sees_slope = of_rounding.slope < 0.5;
    const WholeError limit = limit_for(worst_);
    return {relative(observed_),
            {sees_size ? limit.size : INFINITY, sees_slope ? limit.slope : INFINITY},
            sees_size || sees_slope};
  }

  void conclude() const {
    TensorResult& result = *open_.result;
    const WholeTest& whole = result.whole.emplace(test());
    if (whole.share() <= 1) return;
    const auto typical = static_cast<double>(scale() / std::sqrt(truth_.size()));
    Comparison errors;
    for (Index i = 0; i < std::ssize(truth_); ++i) {
      if (!std::isfinite(truth_[i])) continue;
      const double allowed = typical * whole.error.size / std::max(whole.share(), 1.001);
      const Index element = sample_.empty() ? i : sample_[i];
      const double ratio = error_ratio(open_.values->at(element), truth_[i],
                                       std::isfinite(allowed) ? allowed : typical);
      errors.add(element, ratio);
      if (ratio > 1) result.wrong_elements.add(element);
    }
    result.comparison = {whole.share(), errors.worst, errors.failed};
    if (open_.elements.count() == result.judged.count()) return;
    result.comparison.failed = errors.failed * result.judged.count() / open_.elements.count();
    result.suspects = result.judged;
  }

 private:
  static void widen(WholeError& worst, const WholeError& error) {
    worst = {std::max(worst.size, error.size), std::max(worst.slope, std::abs(error.slope))};
  }

  /// The size of the true tensor, or where that is as good as zero, of the least that counts.
  long double scale() const {
    return std::max<long double>(std::sqrt(truth_squares_), least_size());
  }
  long double least_size() const { return negligible_in(dtype_) * std::sqrt(truth_.size()); }
  double terms() const { return static_cast<double>(std::sqrt(term_squares_) / scale()); }

  /// Where some element is undecidable, only a tensor that is as good as zero has that excuse.
  bool is_small_against_terms(double error) const {
    const bool has_bounds = std::isfinite(open_.result->sharpness.widest_reach);
    return error < terms() / 4 && (has_bounds || worst_by_rounding_.size > 16);
  }

  WholeError relative(const ErrorSums& sums) const {
    return {static_cast<double>(std::sqrt(sums.squares) / scale()),
            static_cast<double>(sums.along_truth / scale() / scale())};
  }

  WholeError limit_for(const WholeError& worst) const {
    if (std::isinf(worst.size)) return {INFINITY, INFINITY};
    // Where the terms cancel, what the runs leave out grows with the terms and not with their sum.
    const bool cancels = margin.size * worst.size > 0.5 || terms() > 1 / least_error;
    const double least = std::max(least_error * (cancels ? std::max(terms(), 1.0) : 1),
                                  static_cast<double>(least_size() / scale()));
    return {std::max(margin.size * worst.size, least), std::max(margin.slope * worst.slope, least)};
  }

  const OpenTensor& open_;
  DType dtype_;
  std::vector<Index> sample_;  ///< Empty where every element is tested.
  std::vector<double> truth_;  ///< Of each that is tested.
  long double truth_squares_ = 0;
  long double term_squares_ = 0;
  double largest_terms_ = 0;
  ErrorSums observed_, of_run_;
  WholeError worst_, worst_by_rounding_;
};

/// False where some value was too large to simulate.
bool simulate(const BoundInputs& inputs, const std::vector<DType>& dtypes, Phase phase, int run,
              std::span<Candidate* const> candidates) {
  using Simulation = reference::Evaluation<Perturbed>;
  Selection selection;
  for (const Candidate* candidate : candidates)
    selection[candidate->tensor().tensor].add(candidate->tensor().elements);
  const auto sinks = [&](TensorId id) -> Simulation::Sink {
    return [&, id](Index i, const Perturbed& number, double /*addend*/) {
      for (Candidate* candidate : candidates) {
        if (candidate->tensor().tensor == id) candidate->take(run, i, number);
      }
    };
  };

  Activity::begin(inputs.activity, "testing whole tensors");
  Simulation evaluation(inputs, dtypes, selection, phase);
  for (const Step* step : evaluation.steps()) {
    Perturbation perturbation(arithmetic_of(inputs.program->nodes[step->node], inputs.precision),
                              run);
    evaluation.run(*step, Perturbed(perturbation), sinks);
    if (perturbation.has_left_range) return false;
  }
  for (Candidate* candidate : candidates)
    candidate->end_run(Perturbation(inputs.precision, run).departure() != 0);
  return true;
}

/// The runs cannot try each index that a kernel might pick near a tie.
bool follows_computed_indices(const BoundInputs& inputs, const std::vector<DType>& dtypes) {
  const Program& program = *inputs.program;
  const auto is_picked = [&](TensorId id) {
    if (is_float(dtypes[id]) || inputs.given[id]) return false;
    // Masks are branches like any other, and a trace is full of them.
    return !program.is_traced || program.nodes[program.producer(id).node].op->picks_indices;
  };
  const auto reads_picks = [&](const Step& step) {
    const Node& node = program.nodes[step.node];
    const bool follows_own = step.kind == Step::Kind::backward && node.op->picks_indices &&
                             is_picked(node.results.back());
    return follows_own || std::ranges::any_of(step.reads, is_picked);
  };
  return std::ranges::any_of(program.steps, reads_picks);
}

}  // namespace

void test_as_wholes(const BoundInputs& inputs, const std::vector<DType>& dtypes, Phase phase,
                    std::span<const OpenTensor> tensors) {
  // A user's own reference cannot be made to round.
  if (tensors.empty() || inputs.program->custom || follows_computed_indices(inputs, dtypes)) return;
  std::deque<Candidate> candidates;
  std::vector<Candidate*> open;
  for (const OpenTensor& tensor : tensors)
    open.push_back(&candidates.emplace_back(tensor, dtypes[tensor.tensor]));

  for (int run = 0; !open.empty(); ++run) {
    if (!simulate(inputs, dtypes, phase, run, open)) return;
    std::erase_if(open, [&](const Candidate* candidate) {
      if (run == 0 && candidate->has_tight_bounds()) {
        candidate->tensor().result->whole = {{}, {INFINITY, INFINITY}, /*is_decided=*/true};
        return true;
      }
      if (run < fewest_runs || (run < most_runs && !candidate->is_within_limits())) return false;
      candidate->conclude();
      return true;
    });
  }
}

}  // namespace consistency
