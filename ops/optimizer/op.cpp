#include "ops/optimizer/op.hpp"

#include <fmt/core.h>

namespace consistency::ops::optimizer {
namespace {

PortShapes result_shapes(const Node& node) {
  const Shape& shape = node.shape(port::weight);
  for (const int other : {port::grad, port::n, port::mean, port::delta, port::master_weight}) {
    node.require_shape(other, shape, "that of the weight");
  }
  const auto state = [&](int input, const std::string& flag) -> std::optional<Shape> {
    if (node.attributes.flag(flag)) return shape;
    if (!node.has(input)) return {};
    const std::string& name = node.op->inputs[input].name;
    throw OperandError(
        name,
        fmt::format("rmsprop keeps {} only with \"{}\": true. Set that, or remove this input.",
                    name, flag));
  };
  return {shape, shape, state(port::mean, "centered"), state(port::delta, "centered"),
          state(port::master_weight, "multi_precision")};
}

bool keeps_full_precision(const Node& node, const std::string& port) {
  return node.attributes.flag("multi_precision") && port != "weight" && port != "grad";
}

Port state(std::string name, Distribution (*natural)(const Node&) = nullptr) {
  return {std::move(name), "as the weight", true, false, natural};
}

}  // namespace

void add_to(Operators& operators) {
  operators.push_back({
      .name = "rmsprop",
      .summary = "MXNet's RMSProp. The results are the weight and each state, after every step.",
      .inputs = {{.name = "weight", .layout = "any shape", .differentiable = false},
                 {.name = "grad", .layout = "as the weight", .differentiable = false},
                 // Drawn so that n - mean^2, a variance, is positive.
                 state("n",
                       [](const Node&) -> Distribution {
                         return Uniform{0.5, 1.5};
                       }),
                 state("mean",
                       [](const Node&) -> Distribution {
                         return Uniform{-0.5, 0.5};
                       }),
                 state("delta"),
                 state("master_weight")},
      .results = {"weight", "n", "mean", "delta", "master_weight"},
      .attributes =
          {
              Attribute::real("lr", 1e-3, "the learning rate").at_least(0),
              Attribute::real("alpha", 0.9, "the decay of the running averages")
                  .at_least(0)
                  .at_most(1),
              Attribute::real("momentum", 0.9, "the decay of delta, when centered").at_least(0),
              Attribute::real("eps", 1e-8, "keeps the divisor above zero").at_least(0),
              Attribute::choice("eps_placement", {"inside", "outside"},
                                "of the root; PyTorch's is outside"),
              Attribute::flag("centered", false, "divide by the variance, and use momentum"),
              Attribute::real("rescale_grad", 1, "multiplies the gradient"),
              Attribute::real("weight_decay", 0, "times the weight, added to the gradient"),
              Attribute::real("clip_gradient", {}, "limits the gradient's magnitude").at_least(0),
              Attribute::real("clip_weights", {}, "limits the new weight's magnitude").at_least(0),
              Attribute::flag("multi_precision", false,
                              "keep the states and a master weight in f32 or wider"),
              Attribute::integer("steps", 1, "how many updates, all with the same gradient")
                  .at_least(1)
                  .at_most(1000),
          },
      .result_shapes = result_shapes,
      .is_optimizer = true,
      .keeps_full_precision = keeps_full_precision,
      .example_attributes = R"({"lr": 0.01, "centered": true, "weight_decay": 0.03, "steps": 2})",
      .example_inputs = R"({"weight": [7, 33], "grad": [7, 33]})",
  });
}

}  // namespace consistency::ops::optimizer
