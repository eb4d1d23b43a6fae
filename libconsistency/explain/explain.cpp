#include "libconsistency/explain/explain.hpp"

#include <fmt/core.h>

#include "libconsistency/explain/defect.hpp"
#include "libconsistency/explain/noise.hpp"
#include "libconsistency/explain/wording.hpp"

namespace consistency {
namespace {

Distance distance_from(const reference::Estimate& truth, double sigma, const Side& side,
                       const ElementRef& spot) {
  const Tensor& tensor = *side.outcome.tensor(spot.phase, spot.tensor);
  const double value = tensor.at(spot.element);
  if (error_ratio(value, truth.value, 0) == 0 && truth.residual == 0)
    return {side.outcome.context, value, 0, 0};
  if (!std::isfinite(value - truth.value)) return {side.outcome.context, value, INFINITY, INFINITY};

  // With the final store's rounding, since the stored value is what is measured.
  const double step = format_of(tensor.dtype()).ulp(truth.value);
  const double away = std::abs(value - truth.value - truth.residual);
  return {side.outcome.context, value, away / step, away / std::hypot(sigma, step / std::sqrt(12))};
}

std::string distance_text(const Distance& distance) {
  const std::string who = context_text(distance.context);
  if (distance.ulps == 0) return who + " has it exactly";
  if (distance.sigmas > 1e15 && distance.ulps > 1e20)
    return fmt::format("{} has {}", who, value_text(distance.value, DType::f32));
  return fmt::format("{} is {} ULP ({} σ) from it", who, rough_text(distance.ulps),
                     rough_text(distance.sigmas));
}

/// The opening sentence: the true value, each side's distance, and so who is right.
void state_distances(Explanation& explanation, double truth, DType dtype) {
  explanation.truth = truth;
  Names distances;
  for (const Distance& distance : explanation.distances)
    distances.push_back(distance_text(distance));
  Names wrong;
  for (const int context : explanation.wrong_contexts) wrong.push_back(context_text(context));
  const std::string verdict =
      explanation.is_undecidable
          ? "correct kernels can differ without limit here, so neither can be called wrong"
      : wrong.empty() ? "both are right"
                      : listed(wrong) + (wrong.size() == 1 ? " is wrong" : " are wrong");
  explanation.sentences.push_back(fmt::format("The true value is {}; {}; {}.",
                                              value_text(truth, wider(dtype, DType::f32)),
                                              listed(distances), verdict));
}

/// The weaker of two promises, on b's inputs: its bounds cover both sides.
BoundInputs joint_basis(const BoundInputs& a, const BoundInputs& b) {
  BoundInputs joint = b;
  joint.rounds_inputs = true;
  joint.precision = {narrower(a.precision.dtype, b.precision.dtype),
                     narrower(a.precision.accumulate, b.precision.accumulate),
                     a.precision.tf32 || b.precision.tf32,
                     a.precision.flush_subnormals || b.precision.flush_subnormals};
  const std::vector<DType> a_dtypes = storage_dtypes(*a.program, a.precision);
  const std::vector<DType> b_dtypes = storage_dtypes(*b.program, b.precision);
  for (const TensorId id : a.program->inputs) {
    joint.precision.input_dtypes[a.program->tensors[id].name] =
        narrower(a_dtypes[id], b_dtypes[id]);
  }
  return joint;
}

Explanation explain_spot(const Side& a, const Side& b, const ElementRef& spot,
                         const Allowance& allowance, const ElementDetail& joint,
                         const reference::Estimate& of_b) {
  Explanation explanation;
  explanation.distances = {distance_from(of_b, joint.bound.estimate.sigma, a, spot),
                           distance_from(of_b, of_b.sigma, b, spot)};
  const Side* culprit = nullptr;
  for (const Side* side : {&b, &a}) {
    if (!side->judgement.is_wrong(side->outcome, spot.phase, spot.tensor)) continue;
    explanation.wrong_contexts.push_back(side->outcome.context);
    culprit = side;
  }
  std::ranges::sort(explanation.wrong_contexts);
  explanation.is_undecidable = culprit == nullptr && joint.bound.is_undecidable();
  state_distances(explanation, of_b.value, joint.bound.dtype);

  if (culprit != nullptr) {
    describe_defect(*culprit, spot, nullptr, explanation);
  } else {
    describe_noise({a.outcome, b.outcome, spot, joint, allowance}, explanation);
  }
  return explanation;
}

}  // namespace

std::vector<Explanation> explain_pair(const Side& a, const Side& b,
                                      std::span<const ElementRef> spots,
                                      std::span<const Allowance> allowances) {
  const std::vector<ElementDetail> joint =
      examine(joint_basis(a.outcome.basis, b.outcome.basis), spots);
  const bool alike = a.outcome.basis.precision == b.outcome.basis.precision;
  const auto of_b = alike ? std::vector<reference::Estimate>() : estimate(b.outcome.basis, spots);
  std::vector<Explanation> explanations;
  for (std::size_t s = 0; s < spots.size(); ++s) {
    explanations.push_back(explain_spot(a, b, spots[s], allowances[s], joint[s],
                                        alike ? joint[s].bound.estimate : of_b[s]));
  }
  return explanations;
}

Explanation explain_defect(const Side& side, const ElementRef& spot,
                           const ElementDetail& examination) {
  const reference::Estimate& truth = examination.bound.estimate;
  Explanation explanation{Cause::defect, {side.outcome.context}};
  explanation.distances = {distance_from(truth, truth.sigma, side, spot)};
  state_distances(explanation, truth.value, examination.bound.dtype);
  describe_defect(side, spot, &examination, explanation);
  return explanation;
}

}  // namespace consistency
