#include "libconsistency/run/sweep.hpp"

#include <fmt/format.h>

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
    // A library rejects unsupported attributes only when it runs, so try an optional context once.
    if (context.optional && context.binding)
      runner->run(own_sources(spec, context.precision, spec.seed.value_or(0)), Phase::train, 0);
  } catch (const DoesNotCompile& error) {
    return {false, error.what(), /*is_users_mistake=*/true};
  } catch (const CannotTest& error) {
    return {false, error.what()};
  } catch (const KernelFault&) {
    // A crash still means that it can run. The sweep reports any crashes on its own seeds.
  }
  return availability;
}

/// Notes where "args" and the spec's inputs disagree, since that would look like a kernel bug.
void note_arguments(const Binding& binding, const Program& program, Names& notes) {
  if (!binding.forward || !binding.forward->args) return;
  const std::vector<external::Signature> signatures = external::signatures_of(program);
  for (const external::Signature::Slot& input : signatures.front().inputs) {
    const bool is_passed = external::mentions(binding.forward, input.name);
    const auto shares_memory = [&](const auto& pair) { return pair.second == input.name; };
    if (is_passed && input.tensor == no_tensor)
      notes.push_back(
          fmt::format("gets null for {}, which the spec's inputs leave out", input.name));
    if (!is_passed && input.tensor != no_tensor &&
        std::ranges::none_of(binding.contract.in_place, shares_memory))
      notes.push_back(fmt::format(R"(is not given {}, which "args" leaves out)", input.name));
  }
  for (const auto& [attribute, is_list] : binding.stated_attributes) {
    if (!external::uses_name(binding.forward, attribute) &&
        !external::uses_name(binding.backward, attribute) &&
        !external::uses_name(binding.setup, attribute))
      notes.push_back(
          fmt::format(R"(is not given the attribute {}, which "args" leaves out)", attribute));
  }
}

Names notes_on(const Context& context, const Program& program) {
  Names notes = context.notes;
  if (context.binding) note_arguments(*context.binding, program, notes);
  for (const TensorId id : program.sources()) {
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

/// The advice goes after the first line of the detail, before any compiler messages.
std::string problem_with(int index, const Context& context, const Availability& availability) {
  const std::string& detail = availability.detail;
  const std::size_t end = std::min(detail.find('\n'), detail.size());
  return fmt::format(
      "ctx {} ({}) cannot run: {}.{}{}", index, name_of(context), detail.substr(0, end),
      availability.is_users_mistake ? ""
                                    : R"( Mark it "optional": true to skip it where it cannot.)",
      detail.substr(end));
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
    } else if (!context.optional || availability.is_users_mistake) {
      report.problems.push_back(
          {Problem::Kind::cannot_test, problem_with(index, context, availability)});
    }
  }
  return runnable;
}

}  // namespace consistency
