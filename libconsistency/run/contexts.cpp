#include "libconsistency/run/contexts.hpp"

#include <fmt/core.h>

namespace consistency {
namespace {

std::string name_of(const Context& context) {
  return context.backend + ":" + name_of(context.precision);
}

Availability availability_for(const Backend& backend, const Program& program,
                              const Context& context) {
  Availability availability = backend.availability();
  try {
    if (availability.available) backend.prepare(program, context);
  } catch (const CannotTest& error) {
    return {false, error.what()};
  }
  return availability;
}

Names missing_from(const Context& context, const Program& program) {
  Names missing;
  for (const TensorId id : program.compared(Phase::train)) {
    if (!context.recording.empty() && !context.recording[id])
      missing.push_back(program.tensors[id].name);
  }
  return missing;
}

}  // namespace

std::vector<int> survey_contexts(const Spec& spec, const Catalogue& catalogue, CaseReport& report) {
  std::vector<int> runnable;
  for (const Context& context : spec.contexts) {
    const int index = static_cast<int>(report.contexts.size());
    const Backend& backend = catalogue.find_backend(context.backend)->resolved();
    const Availability availability = availability_for(backend, spec.program, context);
    const Precision& precision = context.precision;
    report.contexts.push_back({name_of(context), backend.name(), precision.dtype,
                               precision.accumulate, precision.tf32, availability.available,
                               availability.detail, missing_from(context, spec.program),
                               context.notes});
    if (availability.available) {
      runnable.push_back(index);
    } else if (!context.optional) {
      report.problems.push_back(
          {false,
           fmt::format(
               R"(ctx {} ({}) cannot run: {}. Mark it "optional": true to skip it where it cannot.)",
               index, name_of(context), availability.detail)});
    }
  }
  return runnable;
}

}  // namespace consistency
