#include "libconsistency/explain/causes.hpp"

#include <fmt/format.h>

#include "libconsistency/explain/wording.hpp"
#include "libconsistency/numbers/error_model.hpp"

namespace consistency {
namespace {

using reference::Ambiguity;

/// A difference of up to this many ULP is put down to ordinary rounding.
constexpr double few_ulps = 4;

double rounded_up_to_two_digits(double value) {
  if (!std::isnormal(value)) return value;
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return std::stod(fmt::format("{:.1e}", (std::floor(value / unit) + 1) * unit));
}

/// Finds and words the reason why two correct results differ.
class NoiseExplainer {
 public:
  NoiseExplainer(const Disagreement& disagreement, Explanation& explanation)
      : d_(disagreement),
        explanation_(explanation),
        program_(*d_.a.inputs.program),
        bound_(d_.detail.bound),
        format_(format_of(bound_.dtype)),
        a_values_(*d_.a.tensor(d_.at.phase, d_.at.tensor)),
        b_values_(*d_.b.tensor(d_.at.phase, d_.at.tensor)),
        a_(a_values_.at(d_.at.element)),
        b_(b_values_.at(d_.at.element)) {}

  void explain() {
    const bool jumped =
        bound_.estimate.alternatives && (bound_.is_undecidable() || !is_within_rounding());
    const std::optional<Ambiguity>& cause = d_.detail.ambiguity;
    const auto is_from = [&](Ambiguity::Kind kind) {
      return jumped && cause && cause->kind == kind;
    };
    const bool out_of_range =
        !std::isfinite(format_.round(a_)) || !std::isfinite(format_.round(b_));
    if (cause && is_from(Ambiguity::Kind::singular)) return singularity(*cause);
    if (cause && is_from(Ambiguity::Kind::zero_times_infinity)) return zero_times_infinity(*cause);
    if (out_of_range || is_from(Ambiguity::Kind::overflow)) return overflow();
    if (jumped) return discontinuity();
    smooth_cause();
    suggest_tolerance();
  }

 private:
  bool is_within_rounding() const {
    return std::abs(a_ - b_) <= 2 * bound_.radius(bound_.estimate.value);
  }

  void conclude(Cause cause, const std::string& sentence) {
    explanation_.cause = cause;
    explanation_.sentences.push_back(sentence);
  }

  void no_tolerance_can(const std::string& remedy) {
    explanation_.sentences.push_back(
        "No fixed tolerance can allow for that and still test anything: " + remedy + ".");
  }

  std::string name_step(int index) {
    explanation_.node = node_name(program_, program_.steps[index]);
    return step_text(program_, program_.steps[index]);
  }

  void singularity(const Ambiguity& ambiguity) {
    conclude(Cause::cancellation,
             fmt::format("In {}, a divisor or the argument of a root is {:.2g}, which is within "
                         "its own rounding error of zero.",
                         name_step(ambiguity.step), ambiguity.value));
    no_tolerance_can("use inputs that keep it away from zero, or the derived tolerance");
  }

  void zero_times_infinity(const Ambiguity& ambiguity) {
    conclude(Cause::range, fmt::format("In {}, zero multiplies an infinity or a NaN, and kernels "
                                       "differ on whether to skip that product.",
                                       name_step(ambiguity.step)));
    no_tolerance_can("keep the values finite, or use the derived tolerance");
  }

  void overflow() {
    const std::optional<Ambiguity>& ambiguity = d_.detail.ambiguity;
    const bool inside = ambiguity && ambiguity->kind == Ambiguity::Kind::overflow;
    conclude(Cause::range,
             fmt::format("{} reaches {:.4g}, near or past the largest that one side can hold.",
                         inside ? "A value in " + name_step(ambiguity->step) : "The result",
                         inside ? ambiguity->value : bound_.estimate.value));
    no_tolerance_can("scale the inputs down, or use the derived tolerance");
  }

  void discontinuity() {
    conclude(Cause::discontinuity,
             d_.detail.ambiguity
                 ? branch_sentence(*d_.detail.ambiguity)
                 : "Rounding tips one of the operator's branches, and the result jumps there.");
    no_tolerance_can(R"(use "tolerance": "derived", which accepts either side)");
  }

  std::string branch_sentence(const Ambiguity& ambiguity) {
    const bool a_tipped =
        std::abs(a_ - bound_.estimate.value) >= std::abs(b_ - bound_.estimate.value);
    const ContextRun& tipped = a_tipped ? d_.a : d_.b;
    const ContextRun& faithful = a_tipped ? d_.b : d_.a;
    const bool by_dtype = d_.a.inputs.precision.dtype != d_.b.inputs.precision.dtype;
    const auto name = [&](const ContextRun& side) {
      return by_dtype ? std::string(name_of(side.inputs.precision.dtype))
                      : context_text(side.context);
    };

    const bool is_short = ambiguity.value < ambiguity.threshold;
    const Precision& precision = tipped.inputs.precision;
    const bool rounds_onto =
        format_of(precision.accumulate).round(ambiguity.value) == ambiguity.threshold ||
        (ambiguity.threshold == 0 && format_of(precision.dtype).round(ambiguity.value) == 0);
    const char* const true_side = is_short                                 ? "just short of"
                                  : ambiguity.value == ambiguity.threshold ? "on"
                                                                           : "just past";
    const char* other_side = is_short ? "on or past" : "just short of";
    if (ambiguity.value == ambiguity.threshold)
      other_side = "just off";
    else if (rounds_onto)
      other_side = "on";
    const std::string where = name_step(ambiguity.step);
    return fmt::format("{} puts {} {} {} in {} and {} it in {}{}, and the result jumps there.",
                       deciding_input(ambiguity), ambiguity.site.subject, other_side,
                       ambiguity.site.boundary, name(tipped), true_side, name(faithful),
                       program_.nodes.size() > 1 ? ", at " + where : "");
  }

  std::string deciding_input(const Ambiguity& ambiguity) const {
    const TensorId id =
        program_.nodes[program_.steps[ambiguity.step].node].inputs[ambiguity.site.port];
    const TensorInfo& input = program_.tensors[id];
    if (ambiguity.site.element == reference::BranchSite::no_single_element) return input.name;
    const std::string element = element_text(input.name, input.shape, ambiguity.site.element);
    // Rounding the input may have put it on the boundary, and then only the wider side's value
    // shows why. So a short, rounded-looking value gives way to the other side's.
    std::string value;
    for (const ContextRun* side : {&d_.a, &d_.b}) {
      const SharedTensor held = side->tensor(Phase::train, id);
      if (held && value.size() < 6)
        value = value_text(held->at(ambiguity.site.element), wider(held->dtype(), DType::f32));
    }
    return value.empty() ? element : element + " = " + value;
  }

  void smooth_cause() {
    const double truth = std::abs(bound_.estimate.value);
    const double ulps = ulp_distance(a_, format_.round(b_), bound_.dtype);
    reference::ErrorOrigin origin = d_.detail.origin;
    const double condition = origin.condition;
    const bool is_inherited = origin.entry > 0;
    origin.leave(d_.detail.step, bound_.estimate.sigma / truth);

    // The joint bound of f16 and bf16 has bf16's range, so only f16's underflow can exceed it.
    const DType shortest = a_values_.dtype() == DType::f16 || b_values_.dtype() == DType::f16
                               ? DType::f16
                               : bound_.dtype;
    const double smallest_normal = format_of(shortest).smallest_normal();
    // A result that is small because its terms cancel has their error, which is far larger.
    const bool result_underflows = truth > 0 && truth < smallest_normal &&
                                   std::abs(a_ - b_) <= few_ulps * format_of(shortest).ulp(0.0);
    if (result_underflows || origin.from_underflow ||
        (shortest != bound_.dtype && !is_within_rounding())) {
      conclude(
          Cause::range,
          fmt::format("{} is below {:.2g}, where {} has only subnormal numbers and loses digits.",
                      result_underflows ? "The result" : "A value that it is computed from",
                      smallest_normal, name_of(shortest)));
    } else if (ulps > few_ulps && program_.nodes.size() > 1 && origin.gain >= notable_growth &&
               (is_inherited || origin.gain > condition)) {
      conclude(Cause::amplification,
               fmt::format("The difference is rounding from earlier in the graph, amplified most "
                           "by {}, which {}.",
                           name_step(origin.gain_step),
                           origin.gain > 1e30
                               ? "cancels the value and leaves the error"
                               : "multiplies its relative size by " + rough_text(origin.gain)));
    } else if (ulps > few_ulps && condition >= notable_growth) {
      explanation_.condition = condition;
      conclude(
          Cause::cancellation,
          fmt::format("It comes from {}, with {}, so the terms' own rounding shows.",
                      program_.is_traced
                          ? "the cancellation at " +
                                program_.nodes[program_.steps[d_.detail.step].node].source.where
                          : "a sum whose terms cancel",
                      condition > 1e30 ? "an infinite condition number"
                                       : "condition number " + rough_text(condition)));
    } else {
      const bool too_fine = d_.allowance.at(truth) < format_.ulp(truth);
      conclude(Cause::rounding,
               fmt::format("They differ by {} ULP of ordinary rounding{}.", rough_text(ulps),
                           too_fine ? fmt::format(", and this tolerance is finer than {} can store",
                                                  name_of(bound_.dtype))
                                    : ""));
    }
  }

  /// Keeps rtol, unless it is under one step, and finds the atol that covers every element's bound.
  void suggest_tolerance() {
    const double step = 2 * format_.unit_roundoff();
    const double rtol =
        d_.allowance.rtol >= step ? d_.allowance.rtol : rounded_up_to_two_digits(step);
    const bool both_err = d_.a.inputs.precision.accumulate == d_.b.inputs.precision.accumulate &&
                          d_.a.inputs.precision.dtype == d_.b.inputs.precision.dtype;
    const TensorBounds bounds =
        d_.solver.rough_bounds(d_.at.phase, d_.at.tensor, ElementSet::all(a_values_.size()));
    double atol = 0;
    long double squares = 0;
    for (Index i = 0; i < a_values_.size(); ++i) {
      const Bound bound = bounds.at(i);
      const double b = format_.round(b_values_.at(i));
      const double spread =
          reference::sigmas_allowed * bound.estimate.sigma * (both_err ? std::sqrt(2) : 1);
      const double needed = std::max(spread + format_.ulp(b), std::abs(a_values_.at(i) - b));
      if (std::isfinite(b)) squares += static_cast<long double>(b) * b;
      if (std::isfinite(needed)) atol = std::max(atol, needed - rtol * std::abs(b));
    }
    const Allowance sufficient{rtol, rounded_up_to_two_digits(atol)};
    explanation_.sufficient_tolerance = sufficient;
    const auto typical = static_cast<double>(std::sqrt(squares / a_values_.size()));
    const double hidden = sufficient.at(typical) / typical;
    explanation_.sentences.push_back(fmt::format(
        "On these inputs the smallest fixed tolerance that holds for any correct "
        "kernel is rtol={:g}, atol={:g}, which would not catch {}; the derived one needs no "
        "tuning.",
        sufficient.rtol, sufficient.atol,
        hidden < 1 ? "an error of " + relative_text(hidden) + " in a typical value" : "zeros"));
  }

  const Disagreement& d_;
  Explanation& explanation_;
  const Program& program_;
  const Bound& bound_;
  FloatFormat format_;
  const Tensor& a_values_;
  const Tensor& b_values_;
  double a_;
  double b_;
};

}  // namespace

void describe_noise(const Disagreement& disagreement, Explanation& explanation) {
  NoiseExplainer(disagreement, explanation).explain();
}

}  // namespace consistency
