#include "libconsistency/graph/node.hpp"

namespace consistency::ops::loss {
namespace {

Distribution probabilities(const Node& /*node*/) { return Uniform{0.01, 0.99}; }

PortShapes result_shapes(const Node& node) {
  node.require_shape(1, node.shape(0), "that of the data");
  return {node.attributes.choice("reduction") == "none" ? node.shape(0) : Shape{}};
}

}  // namespace

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary) -> Operator& {
    return operators.emplace_back(
        Operator{.name = std::move(name),
                 .summary = std::move(summary),
                 .inputs = {{"data", "any shape"}, {"target", "the data's"}},
                 .attributes = {Attribute::choice("reduction", {"mean", "sum", "none"},
                                                  "over all elements")},
                 .result_shapes = result_shapes,
                 .has_kernels = false,
                 .example_attributes = R"({"reduction": "none"})",
                 .example_inputs = R"({"data": [5, 33], "target": [5, 33]})"});
  };
  add("mse_loss", "The square of data - target.");
  add("l1_loss", "The magnitude of data - target.");
  add("huber_loss", "Half the square of data - target, and a straight line past delta.")
      .attributes.push_back(Attribute::real("delta", 1, "where the line starts").at_least(0));
  add("bce_with_logits", "The binary cross entropy of the data's sigmoid.")
      .inputs[1]
      .natural_distribution = probabilities;
  add("kl_div", "target * (log(target) - data), where the data are log-probabilities.")
      .inputs[1]
      .natural_distribution = probabilities;
}

}  // namespace consistency::ops::loss
