#include <fmt/core.h>

#include <cmath>

#include "libconsistency/explain/causes.hpp"

namespace consistency {
namespace {

/// Tests whether some common fault accounts for a wrong tensor's values. Each method tests one.
class Diagnosis {
 public:
  Diagnosis(Solver& solver, const Observed& observed, const TensorResult& result)
      : inputs_(solver.inputs()),
        observed_(observed),
        values_(*observed.values),
        result_(result),
        bounds_(solver.bounds(observed.phase, observed.tensor)) {}

  std::optional<Pattern> range_cut() const {
    const FloatFormat format = format_of(values_.dtype());
    if (share_of_wrong([&](Index i) {
          return std::abs(values_.at(i)) == format.largest() &&
                 std::abs(truth(i)) > format.largest();
        }) == 1) {
      return Pattern{"saturated",
                     "values that should overflow to infinity stop at the largest finite one"};
    }
    if (share_of_wrong([&](Index i) {
          return values_.at(i) == 0 && std::abs(truth(i)) < format.smallest_normal();
        }) == 1) {
      return Pattern{
          "flushed_to_zero",
          R"(subnormal results are flushed to zero (if that is meant, add "flush_subnormals": true to the context))"};
    }
    return {};
  }

  std::optional<Pattern> nan_or_zero() const {
    const auto all_are = [&](auto test) {
      return share_of_wrong([&](Index i) { return test(values_.at(i)); }) == 1;
    };
    if (all_are([](double value) { return std::isnan(value); })) {
      // An element that was never written breaks a guard, which says so.
      return Pattern{"nan", "each wrong value is NaN"};
    }
    if (all_are([](double value) { return value == 0; })) {
      return Pattern{"never_written", "each wrong value is 0, as if never written"};
    }
    return {};
  }

  std::optional<Pattern> add_ignored() const {
    if (!bounds_.initial ||
        !is_mended_by([&](Index i) { return values_.at(i) + bounds_.initial->at(i); }))
      return {};
    return Pattern{"add_ignored",
                   "the values lack the gradient that was there before, so \"add\" overwrote it"};
  }

  /// A truncating cast is off by less than one step. `bias` looks for larger biases, and runs last.
  std::optional<Pattern> truncation() const {
    const double within_a_step = share_of_wrong([&](Index i) {
      const Bound bound = bounds_.at(i);
      return std::abs(values_.at(i) - truth(i)) <= 2 * bound.radius(truth(i));
    });
    if (within_a_step < 0.95 || !leans_towards_zero()) return {};
    return Pattern{
        "towards_zero",
        "the values are biased towards zero by under a step, as from a cast that truncates"};
  }

  std::optional<Pattern> constant_factor() const {
    // Least squares, with each element weighted by how tightly it is bound.
    long double cross = 0;
    long double square = 0;
    for (Index i = 0; i < values_.size(); ++i) {
      const Bound bound = bounds_.at(i);
      if (bound.estimate.alternatives || !std::isfinite(truth(i)) || truth(i) == 0) continue;
      const long double radius = bound.radius(truth(i));
      cross += values_.at(i) / radius * (truth(i) / radius);
      square += truth(i) / radius * (truth(i) / radius);
    }
    const auto factor = static_cast<double>(cross / square);
    if (result_.comparison.failed < 3 || !std::isnormal(factor) ||
        !is_mended_by([&](Index i) { return values_.at(i) / factor; })) {
      return {};
    }
    const std::string text =
        std::abs(factor - 1) < 1e-3
            ? fmt::format("1 {} {:.2g}", factor > 1 ? '+' : '-', std::abs(factor - 1))
            : fmt::format("{:.4g}", factor);
    return Pattern{"constant_factor",
                   "every value is the true one times a constant factor of " + text};
  }

  /// A narrow accumulator usually leaves values that its type holds exactly. That is stronger
  /// evidence than the size of the errors, so it is tested first.
  std::optional<Pattern> narrower_arithmetic() const {
    const Precision& promised = inputs_.precision;
    const auto tries = [&](DType type) { return is_narrower(type, promised.accumulate); };
    for (const DType type : {DType::bf16, DType::f16, DType::f32}) {
      if (tries(type) && share_of_wrong([&](Index i) { return holds(type, values_.at(i)); }) == 1 &&
          fits({promised.dtype, type})) {
        return accumulation(type, "");
      }
    }
    if (promised.dtype == DType::f32 && !promised.tf32 &&
        fits({promised.dtype, promised.accumulate, true})) {
      return Pattern{
          "tf32",
          R"(it is as accurate as TF32 products would be (if that is meant, add "tf32": true to the context))"};
    }
    const DType next = promised.accumulate == DType::f64 ? DType::f32 : DType::f16;
    if (!tries(next) || !fits({promised.dtype, next})) return {};
    return accumulation(next, ", though a small error of logic can look the same");
  }

  std::optional<Pattern> bias() const {
    if (!leans_towards_zero()) return {};
    return Pattern{"towards_zero", "the values are biased towards zero"};
  }

 private:
  static Pattern accumulation(DType type, std::string_view caveat) {
    return {
        fmt::format("{}_accumulation", name_of(type)),
        fmt::format(
            R"(it is as accurate as {0} accumulation would be{1} (if that is meant, add "accumulate": "{0}" to the context))",
            name_of(type), caveat)};
  }

  /// Whether the values would be correct under `arithmetic`. A loose enough bound accepts anything,
  /// so the errors must also use a fair part of the bound, and the bound must still reject
  /// something.
  bool fits(const Arithmetic& arithmetic) const {
    BoundInputs inputs = inputs_;
    inputs.precision = {arithmetic, inputs_.precision.input_dtypes};
    inputs.precision.freedoms = inputs_.precision.freedoms;
    Solver relaxed(std::move(inputs));

    // The worst element alone refutes most guesses.
    ElementSet worst(values_.size());
    worst.add(result_.comparison.worst);
    const Observed at_worst{observed_.tensor, &values_, observed_.phase, &worst};
    if (relaxed.judge({&at_worst, 1}).front().is_wrong()) return false;

    const TensorResult result = relaxed.judge({&observed_, 1}).front();
    return !result.is_wrong() && result.comparison.error >= 0.02 && result.coverage.rejects_zeros &&
           result.coverage.undecidable <= values_.size() / 2;
  }

  double truth(Index i) const { return bounds_.truth(i); }

  template <class Test>
  double share_of_wrong(Test test) const {
    Index count = 0;
    for (Index i = 0; i < values_.size(); ++i)
      count += result_.wrong_elements.contains(i) && test(i) ? 1 : 0;
    return static_cast<double>(count) / static_cast<double>(result_.comparison.failed);
  }

  bool leans_towards_zero() const {
    return result_.comparison.failed >= 6 && share_of_wrong([&](Index i) {
                                               return std::abs(values_.at(i)) < std::abs(truth(i));
                                             }) >= 0.95;
  }

  /// Whether undoing a fault brings every element close to its bound. The slack of 2.5 is there
  /// because undoing rounds again, and because these bounds come from the solver's quick pass.
  template <class Undo>
  bool is_mended_by(Undo undo) const {
    Index wrong_at_first = 0;
    for (Index i = 0; i < values_.size(); ++i) {
      const Bound bound = bounds_.at(i);
      if (bound.ratio(undo(i)) > 2.5) return false;
      wrong_at_first += bound.ratio(values_.at(i)) > 2.5 ? 1 : 0;
    }
    return wrong_at_first > 0;
  }

  const BoundInputs& inputs_;
  const Observed& observed_;
  const Tensor& values_;
  const TensorResult& result_;
  const TensorBounds& bounds_;
};

}  // namespace

std::optional<Pattern> value_pattern(Solver& solver, const Observed& observed,
                                     const TensorResult& result) {
  const Diagnosis diagnosis(solver, observed, result);
  for (const auto attempt :
       {&Diagnosis::range_cut, &Diagnosis::nan_or_zero, &Diagnosis::add_ignored,
        &Diagnosis::constant_factor, &Diagnosis::truncation, &Diagnosis::narrower_arithmetic,
        &Diagnosis::bias}) {
    if (std::optional<Pattern> pattern = (diagnosis.*attempt)()) return pattern;
  }
  return {};
}

}  // namespace consistency
