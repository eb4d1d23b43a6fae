#include "libconsistency/explain/explain.hpp"

#include <fmt/format.h>

#include "libconsistency/explain/causes.hpp"
#include "libconsistency/explain/wording.hpp"

namespace consistency {

Distance distance_from(const reference::Estimate& truth, double sigma, double value, DType dtype,
                       int context) {
  if (error_ratio(value, truth.value, 0) == 0 && truth.residual == 0) return {context, value, 0, 0};
  if (!std::isfinite(value - truth.value)) return {context, value, INFINITY, INFINITY};

  // σ includes the rounding of the final store, since the stored value is what is measured.
  const double step = format_of(dtype).ulp(truth.value);
  const double away = std::abs(value - truth.value - truth.residual);
  return {context, value, away / step, away / std::hypot(sigma, step / std::sqrt(12))};
}

namespace {

Distance distance_of(const reference::Estimate& truth, double sigma, const JudgedRun& side,
                     const ElementRef& at) {
  const Tensor& tensor = *side.run.tensor(at.phase, at.tensor);
  return distance_from(truth, sigma, tensor.at(at.element), tensor.dtype(), side.run.context);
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

/// b's inputs with the lower precision of the two sides, setting by setting. Bounds derived from
/// these cover both sides.
BoundInputs joint_inputs(const BoundInputs& a, const BoundInputs& b) {
  BoundInputs joint = b;
  // Traced programs differ by dtype, and a is the narrower side.
  joint.program = a.program;
  joint.given.resize(a.given.size());
  joint.rounds_inputs = true;
  joint.precision = {{narrower(a.precision.dtype, b.precision.dtype),
                      narrower(a.precision.accumulate, b.precision.accumulate),
                      a.precision.tf32 || b.precision.tf32,
                      a.precision.flush_subnormals || b.precision.flush_subnormals,
                      a.precision.freedoms | b.precision.freedoms}};
  const std::vector<DType> a_dtypes = storage_dtypes(*a.program, a.precision);
  const std::vector<DType> b_dtypes = storage_dtypes(*b.program, b.precision);
  for (const TensorId id : a.program->inputs) {
    joint.precision.input_dtypes[a.program->tensors[id].name] =
        narrower(a_dtypes[id], b_dtypes[id]);
  }
  return joint;
}

/// The side to blame, or null where both are right.
const JudgedRun* find_wrong_side(const JudgedRun& a, const JudgedRun& b, const ElementRef& at) {
  for (const JudgedRun* side : {&a, &b}) {
    if (side->is_wrong(at.phase, at.tensor)) return side;
  }
  return nullptr;
}

/// Says how far each side is from the true value, and which are wrong.
Explanation start_explanation(const JudgedRun& a, const JudgedRun& b, const ElementRef& at,
                              const Bound& joint, const reference::Estimate& of_b) {
  Explanation explanation;
  explanation.distances = {distance_of(of_b, joint.estimate.sigma, a, at),
                           distance_of(of_b, of_b.sigma, b, at)};
  for (const JudgedRun* side : {&a, &b}) {
    if (side->is_wrong(at.phase, at.tensor))
      explanation.wrong_contexts.push_back(side->run.context);
  }
  std::ranges::sort(explanation.wrong_contexts);
  explanation.is_undecidable = explanation.wrong_contexts.empty() && joint.is_undecidable();
  state_distances(explanation, of_b.value, joint.dtype);
  return explanation;
}

}  // namespace

std::vector<Explanation> explain_pair(const JudgedRun& a, const JudgedRun& b,
                                      std::span<const ElementRef> elements,
                                      std::span<const Allowance> allowances) {
  Solver joint(joint_inputs(a.run.inputs, b.run.inputs));
  const std::vector<ElementDetail> details = joint.details(elements);
  const bool alike = a.run.inputs.precision == b.run.inputs.precision;
  const auto of_b =
      alike ? std::vector<reference::Estimate>() : Solver(b.run.inputs).estimates(elements);

  std::map<Phase, Selection> noise;
  for (const ElementRef& at : elements) {
    const Index size = a.run.tensor(at.phase, at.tensor)->size();
    if (find_wrong_side(a, b, at) == nullptr && !joint.effort(at.tensor).is_many(size))
      noise[at.phase][at.tensor] = ElementSet::all(size);
  }
  for (const auto& [phase, tensors] : noise) joint.prepare_bounds(phase, tensors);

  std::vector<Explanation> explanations;
  for (std::size_t e = 0; e < elements.size(); ++e) {
    const ElementRef& at = elements[e];
    const Bound& bound = details[e].bound;
    Explanation& explanation = explanations.emplace_back(
        start_explanation(a, b, at, bound, alike ? bound.estimate : of_b[e]));
    if (const JudgedRun* const wrong = find_wrong_side(a, b, at)) {
      describe_defect(*wrong, at, explanation);
    } else {
      describe_noise({a.run, b.run, at, allowances[e], details[e], joint}, explanation);
    }
  }
  return explanations;
}

Explanation explain_defect(const JudgedRun& side, const ElementRef& at,
                           const ElementDetail& detail) {
  const reference::Estimate& truth = detail.bound.estimate;
  Explanation explanation{Cause::defect, {side.run.context}};
  explanation.distances = {distance_of(truth, truth.sigma, side, at)};
  explanation.truth = truth.value;
  describe_defect(side, at, explanation);
  return explanation;
}

}  // namespace consistency
