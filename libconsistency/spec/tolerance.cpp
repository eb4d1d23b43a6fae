#include "libconsistency/spec/sections.hpp"

#include <fmt/format.h>

#include "libconsistency/compare/tolerance.hpp"

namespace consistency::spec {
namespace {

Allowance read_allowance(const Json& entry) {
  entry.allow_only({"rtol", "atol"});
  const auto part = [&](std::string_view key) {
    const Json& value = entry.require(key, "Give both rtol and atol; 0 switches one off.");
    if (value.as_real() < 0) value.expected("at least 0");
    return value.number;
  };
  return {part("rtol"), part("atol")};
}

Tolerance read_value(const Json& value) {
  if (!value.is(Json::Kind::object)) {
    if (!value.is(Json::Kind::text))
      value.expected(R"("derived", "mxnet", "pytorch" or {"rtol": ..., "atol": ...})");
    const std::string name =
        value.as_choice({"derived", "estimated", "mxnet", "pytorch"}, "tolerance");
    return name == "mxnet"     ? Tolerance::mxnet()
           : name == "pytorch" ? Tolerance::pytorch()
                               : Tolerance{};
  }
  Tolerance tolerance{"fixed"};
  if (value.items.empty() || !value.items.front().is(Json::Kind::object)) {
    for (const DType dtype : context_dtypes) tolerance.fixed[dtype] = read_allowance(value);
    return tolerance;
  }
  for (const Json& entry : value.items)
    tolerance.fixed[read_dtype(entry.key, entry)] = read_allowance(entry);
  return tolerance;
}

void check_coverage(const Json& value, const Spec& spec) {
  std::vector<std::vector<DType>> dtypes;
  for (const Context& context : spec.contexts)
    dtypes.push_back(storage_dtypes(spec.program, context.precision));
  const auto side = [&](std::size_t context, TensorId id) {
    return PairSide{dtypes[context][id], spec.contexts[context].precision.dtype,
                    static_cast<int>(context)};
  };
  for (std::size_t later = 0; later < dtypes.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      for (const TensorId id : spec.program.compared(Phase::train)) {
        const DType needed = tolerance_dtype(side(earlier, id), side(later, id));
        if (!can_compute_in(needed) || spec.tolerance.fixed.contains(needed)) continue;
        value.fail(fmt::format(
            R"(contexts {} and {} need a tolerance for {}. Add "{}": {{"rtol": ..., "atol": ...}}.)",
            earlier, later, name_of(needed), name_of(needed)));
      }
    }
  }
}

}  // namespace

void read_tolerance(const Json& root, Spec& spec) {
  const Json* const value = root.find("tolerance");
  if (value != nullptr) spec.tolerance = read_value(*value);
  if (spec.tolerance.is_derived() && !spec.program.has_reference()) {
    root.find("op")->fail(
        R"(a tolerance cannot be derived without a definition. Add "reference": {"call": "file.py:function"}, or give a fixed "tolerance".)");
  }
  if (value != nullptr && value->literal == "estimated" &&
      (!spec.program.custom || spec.program.has_traces))
    value->fail(
        R"(only a custom operator whose "reference" is a function has an estimate. Use "derived".)");
  if (spec.tolerance.is_derived() && spec.program.custom && !spec.program.has_traces) {
    spec.tolerance.name = "estimated";
    for (Context& context : spec.contexts) {
      if (!spec.untraced_because.empty())
        context.notes.push_back(
            "has only an estimated tolerance, since the reference cannot be traced: " +
            spec.untraced_because);
    }
  }
  if (value == nullptr || spec.tolerance.is_derived()) return;
  if (spec.contexts.size() < 2) {
    root.find("contexts")
        ->fail(
            "a fixed tolerance compares pairs, so with one context nothing would be "
            "compared. Add a second, or use the derived tolerance.");
  }
  check_coverage(*value, spec);
}

}  // namespace consistency::spec
