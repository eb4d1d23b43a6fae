#include "libconsistency/run/contexts.hpp"

#include <fmt/core.h>

#include "libconsistency/external/signature.hpp"
#include "libconsistency/run/draws.hpp"

namespace consistency {
namespace {

std::string name_of(const Context& context) {
  return context.backend + ":" + name_of(context.precision);
}

Availability availability_for(const Backend& backend, const Spec& spec, const Context& context) {
  // An outside kernel names its own interpreter or device.
  Availability availability = context.binding ? Availability() : backend.availability();
  if (!availability.available) return availability;
  try {
    const std::unique_ptr<Runner> runner = backend.prepare(spec.program, context);
    if (!runner->detail().empty()) availability.detail = runner->detail();
    // A library shows only when it runs which attributes it cannot take.
    if (context.optional && context.binding)
      runner->run(own_sources(spec, context.precision, spec.seed.value_or(0)), Phase::train, 0);
  } catch (const CannotTest& error) {
    return {false, error.what()};
  } catch (const KernelFault&) {
    // The run itself will report that.
  }
  return availability;
}

Names notes_on(const Context& context, const Program& program) {
  Names notes = context.notes;
  for (const TensorId id : program.inputs) {
    const TensorInfo& input = program.tensors[id];
    if (input.layout == Layout::contiguous) continue;
    if (!context.binding ||
        (context.backend == "source" && input.layout != Layout::misaligned &&
         !external::mentions(context.binding->forward, input.name + ".stride[") &&
         !external::mentions(context.binding->backward, input.name + ".stride[")))
      notes.push_back(fmt::format("takes no strides for {}, and gets it contiguous", input.name));
  }
  return notes;
}

/// A compiler's messages follow the first line.
std::string problem_with(int index, const Context& context, const std::string& detail) {
  const std::size_t end = std::min(detail.find('\n'), detail.size());
  return fmt::format(
      R"(ctx {} ({}) cannot run: {}. Mark it "optional": true to skip it where it cannot.{})",
      index, name_of(context), detail.substr(0, end), detail.substr(end));
}

}  // namespace

std::vector<int> survey_contexts(const Spec& spec, const Catalogue& catalogue, CaseReport& report) {
  std::vector<int> runnable;
  for (const Context& context : spec.contexts) {
    const int index = static_cast<int>(report.contexts.size());
    const Backend& backend = catalogue.find_backend(context.backend)->resolved();
    const Availability availability = availability_for(backend, spec, context);
    const Precision& precision = context.precision;
    report.contexts.push_back({name_of(context),
                               backend.name(),
                               precision.dtype,
                               precision.accumulate,
                               precision.tf32,
                               availability.available,
                               availability.detail.substr(0, availability.detail.find('\n')),
                               {},
                               notes_on(context, spec.program)});
    if (availability.available) {
      runnable.push_back(index);
    } else if (!context.optional) {
      report.problems.push_back({false, problem_with(index, context, availability.detail)});
    }
  }
  return runnable;
}

}  // namespace consistency
