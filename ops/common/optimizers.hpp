#pragma once

#include "libconsistency/backend/kernel.hpp"

// An optimizer's inputs are the weight, the gradient and its states.
namespace consistency::ops {

Port state_port(std::string name, Distribution (*natural)(const Node&) = nullptr);
std::vector<Port> optimizer_ports(const std::vector<Port>& states);
Attribute steps_attribute();

/// The weight's shape. Throws OperandError unless every input has it.
const Shape& weight_shape(const Node& node);
/// The shape of a state that exists only with `setting`, or nothing unless `is_kept`. Throws
/// OperandError if the state is given but not kept.
std::optional<Shape> state_shape(const Node& node, int port, bool is_kept,
                                 const std::string& setting);

/// Every result updates the input of its name. A state that is not given starts at zero.
Contract updates_in_place(const Operator& op);

}  // namespace consistency::ops
