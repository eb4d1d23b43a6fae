#include "libconsistency/run/checks.hpp"

namespace consistency {
namespace {

/// Compares two runs, on the tensors where `a` is the narrower side. The failures are explained
/// together at the end, so that the reference runs once for all of them.
class PairCheck {
 public:
  PairCheck(const Tolerance& tolerance, const ContextRun& a, const ContextRun& b,
            ReportExtras extras, SeedResult& result)
      : tolerance_(tolerance), a_(a), b_(b), extras_(extras), result_(result) {}

  bool is_a_decided = false;
  bool is_b_decided = false;

  void compare_all() {
    const Program& program = *a_.inputs.program;
    for (const TensorId id : program.outputs) {
      const auto infers_alike = [&](const ContextRun& run) {
        return run.tensor(Phase::predict, id) == run.tensor(Phase::train, id);
      };
      if (!passes(Phase::train, id) || !infers_alike(a_) || !infers_alike(b_))
        passes(Phase::predict, id);
    }
    for (const TensorId id : program.input_grads) passes(Phase::train, id);
  }

  void report_failures(JudgedRuns& runs, std::size_t a, std::size_t b) {
    if (failures_.empty()) return;
    const Explanation undefined{
        Cause::unknown,
        {},
        {R"(The operator has no definition, so nothing says which side is right. Give it a "reference".)"}};
    std::vector<Explanation> explanations =
        a_.inputs.program->has_reference() ? explain_pair(runs[a], runs[b], worst_, allowances_)
                                           : std::vector(failures_.size(), undefined);
    for (std::size_t f = 0; f < failures_.size(); ++f) {
      failures_[f].explanation = std::move(explanations[f]);
      result_.add(std::move(failures_[f]));
    }
  }

 private:
  bool passes(Phase phase, TensorId id) {
    const Tensor* const a = a_.tensor(phase, id).get();
    const Tensor* const b = b_.tensor(phase, id).get();
    if (a == nullptr || b == nullptr) return true;
    const PairSide a_side{a->dtype(), a_.inputs.precision.dtype, a_.context};
    const PairSide b_side{b->dtype(), b_.inputs.precision.dtype, b_.context};
    if (!is_side_a(a_side, b_side)) return true;
    const DType dtype = tolerance_dtype(a_side, b_side);
    if (extras_.tolerance_stats && can_compute_in(dtype))
      result_.tolerance_stats.measure(dtype, *a, *b);
    if (tolerance_.is_derived()) return true;

    const Allowance allowance = tolerance_.allowance_for(dtype);
    Coverage coverage;
    const Comparison comparison = compare(*a, *b, allowance, &coverage);
    result_.add(Margin{a_.inputs.program->tensors[id].name, comparison.error, a_.context,
                       b_.context, result_.seed});
    if (a_.is_main_pass(phase, id) || b_.is_main_pass(phase, id)) {
      is_a_decided |= coverage.decides_something();
      weigh(id, comparison, coverage, allowance);
      if (comparison.failed == 0) warn_of_coverage(a_, id, coverage, result_);
    }
    is_b_decided |= a->size() > 0;
    if (comparison.failed > 0) add_failure({phase, id, comparison.worst}, comparison, allowance);
    return comparison.failed == 0;
  }

  void weigh(TensorId id, const Comparison& comparison, const Coverage& coverage,
             const Allowance& allowance) {
    if (coverage.elements == 0) return;
    const bool is_decided =
        comparison.failed > 0 || coverage.rejects_zeros || coverage.zeros == coverage.elements;
    const double smallest_error =
        coverage.largest > 0 ? allowance.at(coverage.largest) / coverage.largest : INFINITY;
    for (const int context : {a_.context, b_.context})
      result_.add(
          Sensitivity{context, a_.inputs.program->tensors[id].name, is_decided, smallest_error});
  }

  void add_failure(const ElementRef& worst, const Comparison& comparison,
                   const Allowance& allowance) {
    const Tensor& a = *a_.tensor(worst.phase, worst.tensor);
    const SharedTensor b = stored_as(b_.tensor(worst.phase, worst.tensor), a.dtype());
    worst_.push_back(worst);
    allowances_.push_back(allowance);
    Failure& failure =
        failures_.emplace_back(start_failure(a_, worst.phase, worst.tensor, comparison));
    failure.b_context = b_.context;
    failure.b = b->at(worst.element);
    failure.b_excerpt = Excerpt::of(a.shape(), [&](Index i) { return b->at(i); });
    failure.allowance = allowance;
    if (!extras_.maps) return;
    failure.map = std::make_shared<ErrorMap>(ErrorMap::of(a.shape(), [&](Index i) {
      const double x = a.at(i), y = b->at(i);
      return ErrorMap::Cell{error_ratio(x, y, allowance.at(y)), x, y, i};
    }));
  }

  const Tolerance& tolerance_;
  const ContextRun& a_;
  const ContextRun& b_;
  ReportExtras extras_;
  SeedResult& result_;
  std::vector<Failure> failures_;
  std::vector<ElementRef> worst_;
  std::vector<Allowance> allowances_;
};

}  // namespace

std::pair<bool, bool> check_pair(const Tolerance& tolerance, JudgedRuns& runs, std::size_t earlier,
                                 std::size_t later, ReportExtras extras, SeedResult& result) {
  // Which side is the narrower can differ from tensor to tensor.
  const auto check = [&](std::size_t a, std::size_t b) {
    PairCheck pair(tolerance, runs.runs()[a], runs.runs()[b], extras, result);
    pair.compare_all();
    pair.report_failures(runs, a, b);
    return std::pair(pair.is_a_decided, pair.is_b_decided);
  };
  const auto [later_as_a, earlier_as_b] = check(later, earlier);
  const auto [earlier_as_a, later_as_b] = check(earlier, later);
  return {earlier_as_a || earlier_as_b, later_as_a || later_as_b};
}

}  // namespace consistency
