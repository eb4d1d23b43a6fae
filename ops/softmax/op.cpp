#include "ops/softmax/op.hpp"

#include "ops/common/indices.hpp"

namespace consistency::ops::softmax {
namespace {

Index class_axis(const Node& node) {
  if (node.shape(port::data).empty()) node.reject(port::data, "it needs an axis of classes");
  return node.shape(port::data).size() == 1 ? 0 : 1;
}

Index classes(const Node& node) { return node.shape(port::data)[class_axis(node)]; }

Operator along_an_axis(std::string name, std::string summary) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .inputs = {{"data", "any shape"}},
          .attributes = {Attribute::integer("dim", -1, "the axis")},
          .result_shapes =
              [](const Node& node) {
                lines_of(node);
                return PortShapes{node.shape(port::data)};
              },
          .example_inputs = R"({"data": [5, 1031]})"};
}

}  // namespace

Loss::Loss(const Node& node)
    : lines(node.shape(port::data), class_axis(node)),
      reduction(node.attributes.choice("reduction") == "mean"  ? Reduction::mean
                : node.attributes.choice("reduction") == "sum" ? Reduction::sum
                                                               : Reduction::none),
      ignored(node.attributes.integer("ignore_index")),
      smoothing(node.attributes.real("label_smoothing")) {
  Shape targets = node.shape(port::data);
  targets.erase(targets.begin() + class_axis(node));
  node.require_shape(port::target, targets, "the data's shape without its axis of classes");
  if (lines.length == 0) node.reject(port::data, "it needs at least one class");
}

void add_to(Operators& operators) {
  operators.push_back(along_an_axis("softmax", "exp(x) over its sum along one axis."));
  operators.push_back(along_an_axis("log_softmax", "The logarithm of softmax."));

  Port target = index_port<classes>("target", "[N, ...], or [] for data of [C]");
  target.value_problem = [](const Node& node, const Tensor& values) {
    return index_problem("the target", values, classes(node), Loss(node).ignored);
  };
  operators.push_back({
      .name = "cross_entropy",
      .summary = "Minus the log_softmax of each target's class.",
      .inputs = {{"data", "[N, C, ...] or [C]"}, target},
      .attributes = {Attribute::choice("reduction", {"mean", "sum", "none"}, "over the targets"),
                     Attribute::integer("ignore_index", -100, "a target that does not count"),
                     Attribute::real("label_smoothing", 0, "the share spread over all classes")
                         .at_least(0)
                         .at_most(1)},
      .result_shapes =
          [](const Node& node) {
            return PortShapes{Loss(node).reduction == Reduction::none ? node.shape(port::target)
                                                                      : Shape{}};
          },
      .example_attributes = R"({"reduction": "none"})",
      .example_inputs = R"({"data": [17, 1031], "target": [17]})",
  });
}

}  // namespace consistency::ops::softmax
