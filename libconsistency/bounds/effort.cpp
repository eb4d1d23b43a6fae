#include "libconsistency/bounds/effort.hpp"

namespace consistency {

Effort::Effort(const Program& program, TensorId tensor) {
  const Node& node = program.nodes[program.producer(tensor).node];
  const auto contracts = [](const Node& one) { return !one.op->factors.empty(); };
  if (std::ranges::any_of(program.nodes, contracts)) cost_ = Cost::long_sum;
  for (std::size_t input = 0; input < node.inputs.size(); ++input) {
    if (!node.port(input).has_costly_gradient) continue;
    const Shape& shape = node.shape(static_cast<int>(input));
    if (shape.end()[-2] * shape.back() > 1 << 12) cost_ = Cost::matrix;
  }
  if (program.custom) cost_ = Cost::everything;
}

bool Effort::is_many(Index count) const {
  switch (cost_) {
    case Cost::little: return count > 1 << 16;
    case Cost::long_sum: return count > 1 << 12;
    case Cost::matrix: return count > 1 << 4;
    default: return false;
  }
}

ElementSet Effort::few_of(const ElementSet& elements) const {
  if (!is_many(elements.count())) return elements;
  return is_dear() ? elements.thinned(4, 4) : elements.thinned(16, 16);
}

ElementSet Effort::typical_of(const ElementSet& elements) const {
  if (!is_many(elements.count())) return elements;
  return is_dear() ? elements.thinned(6, 64) : elements.thinned(24, 64);
}

}  // namespace consistency
