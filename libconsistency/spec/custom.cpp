#include "libconsistency/spec/sections.hpp"

#include <algorithm>

#include "libconsistency/spec/stated_dtypes.hpp"

namespace consistency::spec {
namespace {

/// Declares an attribute whose kind is inferred from `value`.
Attribute attribute_like(const Json& value) {
  const auto is_whole = [](const Json& number) {
    return number.is(Json::Kind::number) &&
           number.literal.find_first_of(".eE") == std::string::npos;
  };
  if (value.is(Json::Kind::flag)) return Attribute::flag(value.key, {}, "");
  if (value.is(Json::Kind::text)) return Attribute::choice(value.key, {value.literal}, "");
  if (value.is(Json::Kind::list)) {
    return std::ranges::all_of(value.items, is_whole) ? Attribute::list(value.key, "")
                                                      : Attribute::real_pair(value.key, {}, "");
  }
  return is_whole(value) ? Attribute::integer(value.key, {}, "")
                         : Attribute::real(value.key, {}, "");
}

}  // namespace

CustomPlan read_custom_operator(const Json& root, const std::vector<InputPlan>& inputs,
                                SizeReader& formulas) {
  if (inputs.empty()) root.find("inputs")->fail("a custom operator needs at least one input.");
  Operator op{.name = "custom", .results = {}};
  for (const InputPlan& input : inputs) {
    const std::string& name = input.name.text;
    const Json& entry = *root.find("inputs")->find(name);
    const Json* const dist = entry.option("dist");
    const Json* const indices = entry.option("indices");
    const bool is_index =
        input.dtype ? input.dtype == DType::i64
                    : indices == nullptr && dist != nullptr && dist->as_text() == "integer";
    const bool has_no_gradient = input.dtype && !can_compute_in(*input.dtype);
    op.inputs.push_back({.name = name,
                         .layout = "any shape",
                         .differentiable = !is_index && !has_no_gradient,
                         .holds = is_index ? Port::Holds::indices : Port::Holds::reals_or_fp8});
  }
  if (const Json* const attributes = root.find("attrs")) {
    for (const Json& value : attributes->members()) op.attributes.push_back(attribute_like(value));
  }

  std::vector<ShapeFormula> shapes;
  if (const Json* const outputs = root.find("outputs")) {
    if (!outputs->is(Json::Kind::object) || outputs->items.empty())
      outputs->expected(R"(each result's shape, such as {"output": [2, 3]})");
    for (const Json& output : outputs->items) {
      op.results.push_back({output.key, /*differentiable=*/op.results.empty(),
                            stated_result_dtype(root, output.key)});
      shapes.push_back(formulas.shape(output));
    }
  } else {
    op.results = {{"output", true, stated_result_dtype(root, "output")}};
    shapes = {inputs.front().shape};
  }
  return {std::move(op), std::move(shapes)};
}

}  // namespace consistency::spec
