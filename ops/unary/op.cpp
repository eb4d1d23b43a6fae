#include "libconsistency/graph/node.hpp"

namespace consistency::ops::unary {
namespace {

Distribution positive(const Node& /*node*/) { return Uniform{0.01, 4}; }

}  // namespace

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary,
                       Distribution (*natural)(const Node&) = nullptr) -> Operator& {
    return operators.emplace_back(Operator{
        .name = std::move(name),
        .summary = std::move(summary),
        .inputs = {{.name = "data", .layout = "any shape", .natural_distribution = natural}},
        .result_shapes = [](const Node& node) { return PortShapes{node.shape(0)}; },
        .example_inputs = R"({"data": [3, 67]})",
        .works_in_pieces = true});
  };
  add("relu", "max(x, 0). NaN passes through.").commutes_with_rounding = true;
  add("gelu", "x times the normal distribution's integral up to x.").attributes = {
      Attribute::choice("approximate", {"none", "tanh"}, "the formula")};
  add("silu", "x times its sigmoid.");
  add("sigmoid", "1 / (1 + exp(-x)).");
  add("tanh", "The hyperbolic tangent.");
  add("exp", "The exponential.");
  add("log", "The natural logarithm.", positive);
  add("sqrt", "The square root.", positive);
  add("rsqrt", "1 / sqrt(x).", positive);
  add("abs", "The magnitude.").commutes_with_rounding = true;
  add("round", "The nearest whole number, with ties to even.").quantizes = [](const Node& node) {
    return node.gives_codes;
  };
  add("floor", "The largest whole number that is not above x.");

  Operator& clamp = add("clamp", "min(max(x, min), max). NaN passes through.");
  clamp.attributes = {Attribute::real("min", {}, "the least result"),
                      Attribute::real("max", {}, "the largest result")};
  clamp.result_shapes = [](const Node& node) {
    if (!node.attributes.is_set("min") && !node.attributes.is_set("max"))
      throw OperandError("min", R"(clamp needs "min", "max" or both. Add one to "attrs".)");
    return PortShapes{node.shape(0)};
  };
  clamp.example_attributes = R"({"min": -0.5, "max": 1})";

  Operator& cast =
      add("cast", "Rounds values, and gradients, to a dtype. They stay stored in the context's.");
  cast.inputs[0].holds = Port::Holds::reals_or_fp8;
  cast.attributes = {
      Attribute::choice("dtype", {"storage", "f64", "f32", "f16", "bf16", "e4m3", "e5m2"},
                        "storage declares a rounding that a fused kernel may make"),
      Attribute::flag("saturate", {},
                      "what is too large becomes the largest value; null is so for e4m3")};
  cast.rounds_to = [](const Node& node) { return parse_dtype(node.attributes.choice("dtype")); };
  cast.quantizes = [](const Node& node) {
    return is_fp8(node.op->rounds_to(node).value_or(DType::f32));
  };
  cast.example_attributes = R"({"dtype": "bf16"})";
}

}  // namespace consistency::ops::unary
