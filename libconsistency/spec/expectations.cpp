#include "libconsistency/spec/expectations.hpp"

#include <fmt/format.h>

#include "libconsistency/explain/wording.hpp"
#include "libconsistency/spec/form.hpp"

namespace consistency::spec {
namespace {

std::string read_reason(const Json& reason) {
  if (trim(reason.as_text()).empty()) reason.expected("a reason, which the report will show");
  return reason.literal;
}

Expectation read_expectation(const Json& entry, const Spec& spec) {
  if (!entry.is(Json::Kind::object)) return {read_reason(entry)};
  entry.allow_only(expectation_form().keys());
  Expectation expectation{read_reason(entry.require("reason", "Say why it is known to fail."))};
  if (const Json* const tensor = entry.find("tensor")) {
    const Names known = names_of(spec.program.tensors);
    if (!contains(known, tensor->as_text()))
      tensor->fail(fmt::format("unknown tensor \"{}\". {}", tensor->literal,
                               suggest(tensor->literal, known)));
    expectation.tensor = tensor->literal;
  }
  if (const Json* const cause = entry.find("cause")) {
    Names causes;
    for (int i = 0; i <= static_cast<int>(Cause::unknown); ++i)
      causes.emplace_back(name_of(static_cast<Cause>(i)));
    expectation.cause = cause->as_choice(causes, "cause");
  }
  if (const Json* const context = entry.find("context"))
    expectation.context = static_cast<int>(context->as_integer(0, limits::members));
  if (const Json* const cell = entry.find("cell")) expectation.cell = cell->as_text();
  if (const Json* const strict = entry.find("strict")) expectation.is_strict = strict->as_flag();
  return expectation;
}

}  // namespace

void read_expectations(const Json& root, Spec& spec) {
  const Json* const given = root.find("expected_failure");
  if (given == nullptr) return;
  for (const Json& entry : given->one_or_each())
    spec.expectations.emplace_back(read_expectation(entry, spec)).place = entry.place;
}

void ExpectationFilter::keep_those_of(Spec& spec) {
  std::erase_if(spec.expectations, [&](const Expectation& known) {
    const bool is_for_case = spec.matrix_cell.find(known.cell) != std::string::npos;
    Use& use = uses_.try_emplace(known.place.path, Use{known.place}).first->second;
    use.has_case |= is_for_case;
    use.has_context |= known.context.value_or(0) < std::ssize(spec.contexts);
    return !is_for_case;
  });
  for (const Expectation& known : spec.expectations) {
    if (known.is_strict &&
        std::ranges::count(spec.expectations, known.reason, &Expectation::reason) > 1)
      known.place.fail(
          "a strict failure needs a reason of its own, since the report tells them apart by it.");
  }
}

void ExpectationFilter::reject_unused(bool has_own_contexts) const {
  for (const auto& [path, use] : uses_) {
    if (!use.has_case)
      use.place.fail(R"(no case has this "cell". Give a part of one, such as "attrs.dim=0".)");
    if (!use.has_context && has_own_contexts)
      use.place.fail(R"(no case has this "context". They count from 0.)");
  }
}

}  // namespace consistency::spec
