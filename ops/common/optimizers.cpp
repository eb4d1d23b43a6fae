#include "ops/common/optimizers.hpp"

#include <fmt/format.h>

namespace consistency::ops {

Port state_port(std::string name, Distribution (*natural)(const Node&)) {
  return {.name = std::move(name),
          .layout = "as the weight",
          .optional = true,
          .differentiable = false,
          .natural_distribution = natural};
}

std::vector<Port> optimizer_ports(const std::vector<Port>& states) {
  std::vector<Port> ports{{.name = "weight", .layout = "any shape", .differentiable = false},
                          {.name = "grad", .layout = "as the weight", .differentiable = false}};
  ports.insert(ports.end(), states.begin(), states.end());
  return ports;
}

Attribute steps_attribute() {
  return Attribute::integer("steps", 1, "how many updates, all with the same gradient")
      .at_least(1)
      .at_most(1000);
}

const Shape& weight_shape(const Node& node) {
  for (int port = 1; port < std::ssize(node.inputs); ++port)
    node.require_shape(port, node.shape(0), "that of the weight");
  return node.shape(0);
}

std::optional<Shape> state_shape(const Node& node, int port, bool is_kept,
                                 const std::string& setting) {
  if (is_kept) return node.shape(0);
  if (!node.has(port)) return {};
  const std::string& name = node.op->inputs[port].name;
  throw OperandError(name, fmt::format("{} keeps {} only with {}. Set that, or remove this input.",
                                       node.op->name, name, setting));
}

Contract updates_in_place(const Operator& op) {
  Contract contract{.zeroed = names_of(op.results)};
  for (const std::string& name : contract.zeroed) contract.in_place[name] = name;
  return contract;
}

}  // namespace consistency::ops
