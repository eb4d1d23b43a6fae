#include "libconsistency/spec/resize.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/spec/sections.hpp"
#include "libconsistency/spec/tracer.hpp"

namespace consistency {
namespace spec {
namespace {

void require_fit(const Tensor& values, const TensorInfo& tensor, const Place& place) {
  if (values.shape() == tensor.shape) return;
  place.fail(fmt::format("{} is given with shape {}, but it must be {}.", tensor.name,
                         shape_text(values.shape()), shape_text(tensor.shape)));
}

/// The draws of `old`, in the same order, for the resized program. Inputs take theirs from
/// `resized.draws`, since their ranges may depend on the sizes.
std::vector<Draw> carry_draws(const Spec& old, const Spec& resized) {
  const std::vector<TensorId> old_sources = old.program.sources();
  const std::vector<TensorId> new_sources = resized.program.sources();
  std::vector<Draw> draws;
  for (const Draw& draw : old.draws) {
    const std::size_t source = std::ranges::find(old_sources, draw.tensor) - old_sources.begin();
    const auto* const given = std::get_if<Given>(&draw.distribution);
    Draw& carried =
        draws.emplace_back(source < resized.draws.size() ? resized.draws[source] : draw);
    carried.tensor = new_sources[source];
    if (given == nullptr) continue;
    require_fit(*given->tensor, resized.program.tensors[carried.tensor], draw.place);
    carried.distribution = *given;
    carried.replaced = draw.replaced;
  }
  return draws;
}

Tensors carry_recording(const Tensors& recording, const Spec& old, const Program& program) {
  Tensors carried(program.tensors.size());
  for (const Step& step : program.steps) {
    for (const TensorId id : step.writes) {
      for (std::size_t before = 0; before < recording.size(); ++before) {
        if (!recording[before] || old.program.tensors[before].name != program.tensors[id].name)
          continue;
        require_fit(*recording[before], program.tensors[id], old.source->find("contexts")->place);
        carried[id] = recording[before];
      }
    }
  }
  return carried;
}

}  // namespace

Spec resize(const Spec& spec, const Sizes::Chooser& choose) {
  const CasePlan& plan = *spec.plan;
  Sizes sizes(plan.named_sizes, choose);
  Spec resized = spec;
  resized.plan = nullptr;
  try {
    GraphAssembler(plan.graph, sizes).finish(resized);
    Program& program = resized.program;
    add_gradients(plan.gradients, sizes, program);
    resized.draws = carry_draws(spec, resized);
    if (spec.program.reference) program.reference = refit(*spec.program.reference, program);
    for (Context& context : resized.contexts) {
      if (context.binding) context.binding = refit(*context.binding, program);
      if (!context.recording.empty())
        context.recording = carry_recording(context.recording, spec, program);
    }
    if (spec.program.has_traces) {
      if (const std::string problem = plan.graph.custom->tracer->define_contexts(resized);
          !problem.empty())
        spec.source->find("reference")->fail("this cannot be traced: " + problem + ".");
    }
  } catch (const BadInput& error) {
    rethrow_with_sizes(error, sizes);
  }
  resized.sizes = sizes.drawn();
  return resized;
}

void rethrow_with_sizes(const BadInput& error, const Sizes& sizes) {
  if (sizes.drawn().empty()) throw BadInput(error);
  throw BadInput(fmt::format("{} (With the sizes {}.)", error.what(), sizes.drawn()));
}

}  // namespace spec

Spec Spec::resized(Seed drawing_seed) const {
  return draws_sizes() ? spec::resize(*this, spec::Sizes::Chooser::of_seed(drawing_seed)) : *this;
}

}  // namespace consistency
