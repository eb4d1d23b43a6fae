#include "libconsistency/replay/shrinker.hpp"

#include <fmt/format.h>
#include "libconsistency/spec/read.hpp"

namespace consistency::replay {
namespace {

Json element_json(const Tensor& tensor, Index i) {
  const double value = tensor.at(i);
  if (tensor.dtype() == DType::boolean) return Json::of_flag(value != 0);
  if (!std::isfinite(value))
    return Json::of_text(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  // "-0" would be read as the whole number.
  return {.kind = Json::Kind::number,
          .literal = value == 0 && std::signbit(value) ? "-0.0" : fmt::format("{}", value)};
}

Json nested(const Tensor& tensor, std::size_t axis, Index& next) {
  if (axis == tensor.shape().size()) return element_json(tensor, next++);
  Json list{Json::Kind::list};
  for (Index i = 0; i < tensor.shape()[axis]; ++i)
    list.items.push_back(nested(tensor, axis + 1, next));
  return list;
}

Json written_out(const std::string& /*name*/, const Tensor& tensor) {
  Json entry = json_object();
  bool is_constant = tensor.size() > 1 && tensor.dtype() != DType::boolean;
  for (Index i = 1; is_constant && i < tensor.size(); ++i)
    is_constant = std::bit_cast<Seed>(tensor.at(i)) == std::bit_cast<Seed>(tensor.at(0));
  if (is_constant || tensor.size() == 0) entry.set("shape", json_list(tensor.shape()));
  if (is_constant) {
    entry.set("dist", Json::of_text("constant"));
    entry.set("value", element_json(tensor, 0));
  } else if (Index next = 0; tensor.size() > 0) {
    entry.set("values", nested(tensor, 0, next));
  }
  return entry;
}

/// The JSON of the contexts that a failure blames. Their numbers change as contexts are removed.
Names culprits_of(const Spec& spec, const Failure& failure) {
  Names culprits;
  for (const int context : failure.explanation.wrong_contexts) {
    if (context == failure.a_context || context == failure.b_context)
      culprits.push_back(spec.source->find("contexts")->items[context].text());
  }
  return culprits;
}

}  // namespace

Shrinker::Shrinker(const Spec& spec, const Failure& failure, const Catalogue& catalogue,
                   SweepOptions limits)
    : catalogue_(catalogue),
      options_(std::move(limits)),
      best_(Draft::of(spec, failure)),
      spec_(best_.with_values(read_case(best_.root, "", catalogue))),
      failure_(failure) {
  spec_.memory_limit = spec.memory_limit;
  options_.first_seed = failure.seed;
  options_.seed_count = 1;
  options_.extras = {.evidence = true};
}

bool Shrinker::is_out_of_time() const {
  return Clock::now() >= options_.deadline ||
         (options_.interrupted != nullptr && *options_.interrupted);
}

std::optional<Spec> Shrinker::realise(const Draft& candidate) const {
  if (is_out_of_time()) return {};
  std::optional<Spec> spec = read_variant(candidate.root, spec_, catalogue_);
  if (!spec) return {};
  return candidate.with_values(std::move(*spec));
}

bool Shrinker::is_same_kind(const Spec& spec, const Failure& failure) const {
  const Explanation& before = failure_.explanation;
  const Explanation& now = failure.explanation;
  // Where its tensor is no longer computed, the failure may move to one that is.
  const bool is_same_place = failure.tensor == failure_.tensor ||
                             std::ranges::none_of(spec.program.steps, [&](const Step& step) {
                               return std::ranges::any_of(step.writes, [&](TensorId id) {
                                 return spec.program.tensors[id].name == failure_.tensor;
                               });
                             });
  return is_same_place && failure.guard == failure_.guard && now.cause == before.cause &&
         now.is_undecidable == before.is_undecidable &&
         culprits_of(spec, failure) == culprits_of(spec_, failure_);
}

bool Shrinker::accept(Draft candidate) {
  std::optional<Spec> spec = realise(candidate);
  if (!spec) return false;
  ++attempts_;
  const CaseReport report = sweep(*spec, catalogue_, options_);
  for (const Finding& finding : findings_of({&report, 1})) {
    if (!is_same_kind(*spec, *finding.failure)) continue;
    failure_ = *finding.failure;
    spec_ = std::move(*spec);
    best_ = std::move(candidate);
    // Drop the values of tensors that the smaller case no longer has.
    std::erase_if(best_.values, [&](const auto& entry) {
      return std::ranges::none_of(spec_.draws, [&](const Draw& draw) {
        const auto* const given = std::get_if<Given>(&draw.distribution);
        return given != nullptr && given->tensor == entry.second &&
               spec_.program.tensors[draw.tensor].name == entry.first;
      });
    });
    return true;
  }
  return false;
}

std::string shrink(Shrinker& shrinker) {
  for (bool has_shrunk = true; has_shrunk;) {
    has_shrunk = false;
    for (const auto step :
         {shrink_contexts, shrink_graph, shrink_options, shrink_shapes, shrink_attributes})
      has_shrunk |= step(shrinker);
    // Values go last: every try costs a full run, and zeroed values leave fewer ways to crop.
    has_shrunk = has_shrunk || shrink_values(shrinker);
  }
  return shrinker.best().text(written_out);
}

}  // namespace consistency::replay
