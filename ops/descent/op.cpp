#include "ops/descent/op.hpp"

#include "ops/common/optimizers.hpp"

namespace consistency::ops::descent {
namespace {

PortShapes sgd_shapes(const Node& node) {
  const Sgd p(node);
  if (p.nesterov && (p.momentum == 0 || p.dampening != 0))
    throw OperandError("nesterov", "it needs a momentum above 0, and no dampening.");
  return {weight_shape(node),
          state_shape(node, port::momentum_buffer, p.momentum != 0, "a momentum above 0")};
}

PortShapes adam_shapes(const Node& node) {
  const Adam p(node);
  if (p.beta1 >= 1 || p.beta2 >= 1) throw OperandError("betas", "each must be below 1.");
  const Shape& shape = weight_shape(node);
  return {shape, shape, shape,
          state_shape(node, port::max_exp_avg_sq, p.amsgrad, R"("amsgrad": true)")};
}

Distribution positive(const Node& /*node*/) { return Uniform{0.5, 1.5}; }

Operator optimizer(std::string name, const std::string& model, const std::vector<Port>& states,
                   std::vector<Attribute> attributes) {
  Operator op{.name = std::move(name),
              .summary = model + ". The results are the weight and each state, after every step.",
              .inputs = optimizer_ports(states),
              .results = {{"weight"}},
              .attributes = std::move(attributes),
              .is_optimizer = true,
              .example_inputs = R"({"weight": [7, 33], "grad": [7, 33]})"};
  for (const Port& state : states) op.results.push_back({state.name});
  op.attributes.insert(op.attributes.begin(),
                       Attribute::real("lr", 1e-3, "the learning rate").at_least(0));
  op.attributes.insert(
      op.attributes.end(),
      {Attribute::real("weight_decay", 0, "times the weight, added to the gradient").at_least(0),
       Attribute::flag("maximize", false, "go up the gradient"), steps_attribute()});
  return op;
}

}  // namespace

void add_to(Operators& operators) {
  Operator& sgd = operators.emplace_back(optimizer(
      "sgd", "torch.optim.SGD", {state_port("momentum_buffer")},
      {Attribute::real("momentum", 0, "the decay of the buffer").at_least(0),
       Attribute::real("dampening", 0, "the share of the gradient kept out of the buffer"),
       Attribute::flag("nesterov", false, "look one step of momentum ahead")}));
  sgd.result_shapes = sgd_shapes;
  sgd.example_attributes = R"({"lr": 0.1, "momentum": 0.9, "nesterov": true, "steps": 2})";

  Operator& adam = operators.emplace_back(optimizer(
      "adam", "torch.optim.Adam",
      {state_port("exp_avg"), state_port("exp_avg_sq", positive),
       state_port("max_exp_avg_sq", positive)},
      {Attribute::real_pair("betas", {0.9, 0.999}, "the decays of the two averages").at_least(0),
       Attribute::real("eps", 1e-8, "added to the divisor, outside the root").at_least(0),
       Attribute::flag("amsgrad", false, "divide by the largest average so far"),
       Attribute::flag("decoupled_weight_decay", false, "shrink the weight itself, as AdamW does"),
       Attribute::integer("step", 0, "how many updates the given states have had").at_least(0)}));
  adam.result_shapes = adam_shapes;
  adam.example_inputs =
      R"({"weight": [7, 33], "grad": [7, 33], "exp_avg": [7, 33], "exp_avg_sq": [7, 33]})";
  adam.example_attributes =
      R"({"lr": 0.01, "weight_decay": 0.1, "decoupled_weight_decay": true, "steps": 2})";
}

}  // namespace consistency::ops::descent
