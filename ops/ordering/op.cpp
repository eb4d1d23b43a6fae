#include "ops/ordering/op.hpp"

#include <fmt/format.h>

namespace consistency::ops::ordering {
namespace {

PortShapes result_shapes(const Node& node) {
  const Picking picking(node);
  Shape shape = node.shape(0);
  if (!shape.empty()) {
    const auto axis = shape.begin() + axis_of(node, "dim");
    *axis = picking.count;
    if (!picking.gives_values && !node.attributes.flag("keepdim")) shape.erase(axis);
  }
  PortShapes shapes(node.op->results.size(), shape);
  return shapes;
}

}  // namespace

Picking::Picking(const Node& node)
    : lines(node.shape(0), axis_of(node, "dim")),
      largest_first(node.op->name == "argmax"),
      gives_values(node.op->results.size() == 2) {
  const Attributes& given = node.attributes;
  if (node.op->name == "sort") {
    count = lines.length;
    largest_first = given.flag("descending");
    is_stable = given.flag("stable");
  } else if (node.op->name == "topk") {
    count = given.integer("k");
    largest_first = given.flag("largest");
    is_sorted = given.flag("sorted");
  }
  if (count == 0 && node.shape(0).empty()) node.reject(0, "a k of 0 needs at least one axis");
  if (count > lines.length)
    node.reject(0, fmt::format("it needs at least {} along dim", counted(count, "element")));
}

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary, bool gives_values,
                       std::vector<Attribute> attributes) -> Operator& {
    attributes.push_back(Attribute::integer("dim", -1, "the axis"));
    std::vector<ResultPort> results{{gives_values ? "indices" : "output", false, DType::i64}};
    if (gives_values) results.insert(results.begin(), {"output", true});
    return operators.emplace_back(Operator{
        .name = std::move(name),
        .summary = std::move(summary),
        .inputs = {{.name = "data", .layout = "any shape", .differentiable = gives_values}},
        .results = std::move(results),
        .attributes = std::move(attributes),
        .result_shapes = result_shapes,
        .picks_indices = true,
        .has_kernels = false,
        .example_inputs = R"({"data": [5, 33]})"});
  };
  add("sort", "The elements in order along one axis, and their indices.", true,
      {Attribute::flag("descending", false, "the largest first"),
       Attribute::flag("stable", false, "equal elements keep their order")});
  add("topk", "The k largest elements along one axis, and their indices.", true,
      {Attribute::integer("k", {}, "how many").needed().at_least(0).at_most(max_elements),
       Attribute::flag("largest", true, "or else the smallest"),
       Attribute::flag("sorted", true, "or else in any order")})
      .example_attributes = R"({"k": 4})";
  const Attribute keepdim = Attribute::flag("keepdim", false, "leave the axis in, with size 1");
  add("argmax", "The index of the largest element along one axis.", false, {keepdim});
  add("argmin", "The index of the smallest element along one axis.", false, {keepdim});
}

}  // namespace consistency::ops::ordering
