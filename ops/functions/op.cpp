#include "ops/functions/op.hpp"

namespace consistency::ops::functions {
namespace {

Distribution within_one(const Node& /*node*/) { return Uniform{-0.99, 0.99}; }
Distribution around_the_kinks(const Node& /*node*/) { return Normal{0, 3}; }

struct Row {
  Function function;
  const char* name;
  const char* summary;
  Distribution (*natural)(const Node&) = nullptr;
  std::vector<Attribute> attributes = {};
};

const std::vector<Row>& rows() {
  using enum Function;
  static const std::vector<Row> table{
      {neg, "neg", "-x."},
      {sin, "sin", "The sine."},
      {cos, "cos", "The cosine."},
      {asin, "asin", "The arcsine.", within_one},
      {acos, "acos", "The arccosine.", within_one},
      {atan, "atan", "The arctangent."},
      {erf, "erf", "The error function."},
      {erfc, "erfc", "1 - erf(x), without the cancellation."},
      {expm1, "expm1", "exp(x) - 1, without the cancellation."},
      {log1p, "log1p", "log(1 + x), without rounding the sum.", within_one},
      {leaky_relu,
       "leaky_relu",
       "x, or below zero x times the slope.",
       nullptr,
       {Attribute::real("negative_slope", 0.01, "below zero")}},
      {elu,
       "elu",
       "x, or below zero alpha * (exp(x * input_scale) - 1), all times the scale.",
       nullptr,
       {Attribute::real("alpha", 1, "of the part below zero"),
        Attribute::real("scale", 1, "of the result, as in SELU"),
        Attribute::real("input_scale", 1, "of the exponent, as in CELU")}},
      {softplus,
       "softplus",
       "log(1 + exp(beta * x)) / beta.",
       nullptr,
       {Attribute::real("beta", 1, "the sharpness"),
        Attribute::real("threshold", 20, "of beta * x, above which the result is x")}},
      {mish, "mish", "x * tanh(softplus(x))."},
      {hardsigmoid, "hardsigmoid", "clamp(x + 3, 0, 6) / 6.", around_the_kinks},
      {hardswish, "hardswish", "x times its hardsigmoid.", around_the_kinks},
      {log_sigmoid, "log_sigmoid", "The logarithm of the sigmoid."},
  };
  return table;
}

}  // namespace

Function function_of(const Node& node) {
  return std::ranges::find(rows(), node.op->name, &Row::name)->function;
}

void add_to(Operators& operators) {
  for (const Row& row : rows()) {
    operators.push_back(
        {.name = row.name,
         .summary = row.summary,
         .inputs = {{.name = "data", .layout = "any shape", .natural_distribution = row.natural}},
         .attributes = row.attributes,
         .result_shapes = [](const Node& node) { return PortShapes{node.shape(0)}; },
         .commutes_with_rounding = row.function == Function::neg,
         .has_kernels = false,
         .example_inputs = R"({"data": [3, 67]})"});
  }
}

}  // namespace consistency::ops::functions
