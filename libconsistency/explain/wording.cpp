#include "libconsistency/explain/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cctype>
#include <cmath>

namespace consistency {

std::string_view name_of(Cause cause) {
  constexpr std::array names{"rounding", "cancellation", "amplification", "discontinuity",
                             "range",    "defect",       "unknown"};
  return names.at(static_cast<std::size_t>(cause));
}

std::string context_text(int context) {
  return context == reference_context ? "ref" : fmt::format("ctx {}", context);
}

std::string value_text(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (dtype == DType::f64) return fmt::format("{}", value);
  return fmt::format("{:.{}g}", value, dtype == DType::f32 ? 9 : 5);
}

std::string rough_text(double number) {
  if (number >= 9.95 && number < 1e5) return fmt::format("{:.0f}", number);
  return fmt::format("{:.2g}", number);
}

std::string relative_text(double error) {
  if (error >= 10) return rough_text(error) + "×";
  return error >= 1e-4 ? rough_text(100 * error) + "%" : fmt::format("{:.1g}", error);
}

std::string element_text(const std::string& tensor, const Shape& shape, Index element) {
  return shape.empty() ? tensor : tensor + location_text(unravel(element, shape));
}

NodeName node_name(const Program& program, const Step& step) {
  const Node& node = program.nodes[step.node];
  return {node.position, node.op->name, step.kind != Step::Kind::forward};
}

std::string step_text(const Program& program, const Step& step) {
  if (step.kind == Step::Kind::join) {
    const TensorId of = program.tensors[step.writes[0]].gradient_of;
    return fmt::format("the sum of the parts of {}'s gradient", program.tensors[of].name);
  }
  if (const SourceLine& source = program.nodes[step.node].source; program.is_traced)
    return source.what + " at " + source.where;
  const NodeName name = node_name(program, step);
  const char* const direction = name.backward ? "backward" : "forward";
  if (program.nodes.back().position > 0)
    return fmt::format("node {} ({}, {})", name.position, name.op, direction);
  if (program.nodes.size() > 1) return fmt::format("step {} of {}", step.node + 1, name.op);
  return fmt::format("the {} pass of {}", direction, name.op);
}

Names attributes_in_effect(const Program& program) {
  Names lines;
  for (const Node& node : program.nodes) {
    Names settings;
    for (const auto& [name, value] : node.attributes.all()) {
      if (node.attributes.is_set(name)) settings.push_back(name + "=" + attribute_text(value));
    }
    if (settings.empty() || node.iteration > 0) continue;
    const std::string owner =
        program.is_graph ? fmt::format("node {} ({}): ", node.position, node.op->name) : "";
    lines.push_back(fmt::format("{}{}", owner, fmt::join(settings, ", ")));
  }
  return lines;
}

std::string sentence_case(std::string text) {
  if (!text.empty() && !text.starts_with("ctx")) text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

}  // namespace consistency
