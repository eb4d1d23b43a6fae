#include "ops/rmsprop/op.hpp"

#include <fmt/format.h>

namespace consistency::ops::rmsprop {
namespace {

PortShapes result_shapes(const Node& node) {
  const Shape& shape = weight_shape(node);
  const auto state = [&](int input, const std::string& flag) {
    return state_shape(node, input, node.attributes.flag(flag), fmt::format(R"("{}": true)", flag));
  };
  return {shape, shape, state(port::mean, "centered"), state(port::delta, "centered"),
          state(port::master_weight, "multi_precision")};
}

bool keeps_full_precision(const Node& node, const std::string& port) {
  return node.attributes.flag("multi_precision") && port != "weight" && port != "grad";
}

}  // namespace

void add_to(Operators& operators) {
  operators.push_back({
      .name = "rmsprop",
      .summary = "MXNet's RMSProp. The results are the weight and each state, after every step.",
      // Drawn so that n - mean^2, a variance, is positive.
      .inputs = optimizer_ports({state_port("n",
                                            [](const Node&) -> Distribution {
                                              return Uniform{0.5, 1.5};
                                            }),
                                 state_port("mean",
                                            [](const Node&) -> Distribution {
                                              return Uniform{-0.5, 0.5};
                                            }),
                                 state_port("delta"), state_port("master_weight")}),
      .results = {{"weight"}, {"n"}, {"mean"}, {"delta"}, {"master_weight"}},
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
              steps_attribute(),
          },
      .result_shapes = result_shapes,
      .is_optimizer = true,
      .keeps_full_precision = keeps_full_precision,
      .example_attributes =
          R"({"lr": 0.01, "centered": true, "eps_placement": "outside", "steps": 2})",
      .example_inputs = R"({"weight": [7, 33], "grad": [7, 33]})",
  });
}

}  // namespace consistency::ops::rmsprop
