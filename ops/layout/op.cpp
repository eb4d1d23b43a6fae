#include "ops/layout/op.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace consistency::ops::layout {
namespace {

struct Rearrangement {
  Shape shape;
  std::vector<Piece> pieces;
};

Strided in_order(const Shape& shape) { return {shape, row_major_strides(shape)}; }

Rearrangement same_order(const Shape& shape) {
  return {shape, {{in_order(shape), in_order(shape)}}};
}

Rearrangement flatten(const Node& node) {
  Shape shape = node.shape(0).empty() ? Shape{1} : node.shape(0);
  const auto first = shape.begin() + axis_of(node, "start_dim");
  const auto last = shape.begin() + axis_of(node, "end_dim");
  if (last < first) throw OperandError("end_dim", "end_dim must not come before start_dim.");
  *first = element_count({first, last + 1});
  shape.erase(first + 1, last + 1);
  return same_order(shape);
}

Rearrangement reshape(const Node& node) {
  const Index count = element_count(node.shape(0));
  Shape shape = node.attributes.list("shape");
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    if (std::ranges::count(shape, -1) > 0 || element_count(shape) == 0)
      throw OperandError("shape", "-1 cannot stand beside another -1 or a 0. Give the size.");
    *free = count / element_count(shape);
  }
  if (element_count(shape) != count) {
    throw OperandError("shape", fmt::format("{} cannot hold the {} of data, whose shape is {}.",
                                            shape_text(node.attributes.list("shape")),
                                            counted(count, "element"), shape_text(node.shape(0))));
  }
  return same_order(shape);
}

Rearrangement transpose(const Node& node) {
  Shape shape = node.shape(0);
  Shape strides = row_major_strides(shape);
  const Index one = axis_of(node, "dim0");
  const Index other = axis_of(node, "dim1");
  if (one != other) {
    std::swap(shape[one], shape[other]);
    std::swap(strides[one], strides[other]);
  }
  return {shape, {{{shape, strides}, in_order(shape)}}};
}

Rearrangement slice(const Node& node) {
  Shape shape = node.shape(0);
  if (shape.empty()) node.reject(0, "it needs at least one axis");
  const Index axis = axis_of(node, "dim");
  const auto end = [&](const std::string& name) {
    const Index given = node.attributes.is_set(name) ? node.attributes.integer(name) : shape[axis];
    return std::clamp<Index>(given < 0 ? given + shape[axis] : given, 0, shape[axis]);
  };
  const Index start = end("start");
  const Index step = node.attributes.integer("step");
  Shape strides = row_major_strides(shape);
  const Index first = start * strides[axis];
  shape[axis] = (std::max<Index>(end("stop") - start, 0) + step - 1) / step;
  strides[axis] *= step;
  return {shape, {{{shape, strides, first}, in_order(shape)}}};
}

Rearrangement concat(const Node& node) {
  if (node.shape(0).empty()) node.reject(0, "it needs at least one axis");
  const Index axis = axis_of(node, "dim");
  const int inputs = static_cast<int>(node.inputs.size());
  Rearrangement joined{node.shape(0), {}};
  for (int input = 1; input < inputs; ++input) {
    Shape shape = node.shape(0);
    if (node.shape(input).size() == shape.size()) shape[axis] = node.shape(input)[axis];
    node.require_shape(input, shape, fmt::format("that of a, on every axis but {}", axis));
    joined.shape[axis] += shape[axis];
  }
  const Shape strides = row_major_strides(joined.shape);
  Index start = 0;
  for (int input = 0; input < inputs; ++input) {
    const Shape& shape = node.shape(input);
    joined.pieces.push_back({in_order(shape), {shape, strides, start * strides[axis]}});
    start += shape[axis];
  }
  return joined;
}

Rearrangement layout_of(const Node& node) {
  static const std::map<std::string, Rearrangement (*)(const Node&)> rules{{"flatten", flatten},
                                                                           {"reshape", reshape},
                                                                           {"transpose", transpose},
                                                                           {"slice", slice},
                                                                           {"concat", concat}};
  return rules.at(node.op->name)(node);
}

Attribute place(std::string name, std::optional<Index> fallback, std::string help) {
  return Attribute::integer(std::move(name), fallback, std::move(help))
      .at_least(-max_elements)
      .at_most(max_elements);
}

}  // namespace

std::vector<Piece> pieces_of(const Node& node) { return layout_of(node).pieces; }

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary, std::vector<Attribute> attributes,
                       std::string example) -> Operator& {
    return operators.emplace_back(Operator{
        .name = std::move(name),
        .summary = std::move(summary),
        .inputs = {{"data", "any shape"}},
        .attributes = std::move(attributes),
        .result_shapes = [](const Node& node) { return PortShapes{layout_of(node).shape}; },
        .commutes_with_rounding = true,
        .example_attributes = std::move(example),
        .example_inputs = R"({"data": [2, 3, 4, 5]})"});
  };
  add("flatten", "Joins a run of axes into one.",
      {Attribute::integer("start_dim", 1, "the first axis joined"),
       Attribute::integer("end_dim", -1, "the last axis joined")},
      "{}");
  add("reshape", "The same elements in another shape.",
      {Attribute::list("shape", "the new sizes; one may be -1")
           .needed()
           .at_least(-1)
           .at_most(max_elements)},
      R"({"shape": [6, -1]})");
  add("transpose", "Swaps two axes.",
      {Attribute::integer("dim0", {}, "one axis").needed(),
       Attribute::integer("dim1", {}, "the other").needed()},
      R"({"dim0": 1, "dim1": -1})");
  add("slice", "data[start:stop:step] along one axis.",
      {Attribute::integer("dim", 0, "the axis"),
       place("start", 0, "the first place; negative counts from the end"),
       place("stop", {}, "the place after the last"),
       Attribute::integer("step", 1, "between places").at_least(1)},
      R"({"dim": -1, "start": 1, "step": 2})");
  Operator& joined = add("concat", "a, then b, along one axis.",
                         {Attribute::integer("dim", 0, "the axis")}, R"({"dim": 1})");
  joined.inputs = {{"a", "at least one axis"},
                   {.name = "b", .layout = "as a, but along dim", .takes_list = true}};
  joined.example_inputs = R"({"a": [2, 3, 5], "b": [2, 4, 5]})";
}

}  // namespace consistency::ops::layout
