#include "ops/indexing/op.hpp"

#include <fmt/format.h>

#include <utility>

#include "libconsistency/io/limits.hpp"
#include "ops/common/indices.hpp"

namespace consistency::ops::indexing {
namespace {

constexpr int embedding_indices = 0;
constexpr int embedding_weight = 1;

Index rows(const Node& node) { return node.shape_of_rank(embedding_weight, 2)[0]; }
Index length_of_dim(const Node& node) {
  return Lines(node.shape(port::data), axis_of(node, "dim")).length;
}

Picks embedding_picks(const Node& node) {
  const Shape& weight = node.shape_of_rank(embedding_weight, 2);
  const Shape picks{element_count(node.shape(embedding_indices)), weight[1]};
  return {embedding_weight,
          embedding_indices,
          element_count(weight),
          {picks, {1, 0}},
          {picks, {0, 1}},
          weight[1],
          {}};
}

/// The index may be smaller than `input` along any axis, and larger along `free_axis`.
void require_within(const Node& node, int input, Index free_axis) {
  const Shape& shape = node.shape(input);
  const Shape& index = node.shape_of_rank(port::index, shape.size());
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis == free_axis || index[axis] <= shape[axis]) continue;
    node.reject(port::index,
                fmt::format("on axis {} it must not be larger than {}, whose shape is {}", axis,
                            node.op->inputs[input].name, shape_text(shape)));
  }
}

PortShapes result_shapes(const Node& node) {
  const Picks picks = picks_of(node);
  if (node.op->name.starts_with("scatter")) return {node.shape(port::data)};
  Shape shape = node.shape(picks.index_port);
  if (node.op->name == "embedding") shape.push_back(picks.stride);
  return {shape};
}

template <Index (*Count)(const Node&)>
Port followed_indices(const std::string& name, const std::string& layout) {
  Port port = index_port<Count>(name, layout);
  port.follows_alternatives = true;
  return port;
}

Attribute offsets(std::string name, std::string help) {
  return Attribute::list(std::move(name), std::move(help))
      .needed()
      .at_least(0)
      .at_most(max_elements);
}

Operator strided(std::string name, std::string summary) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .inputs = {{"data", "any shape"}},
          .attributes = {offsets("size", "of each axis of the view"),
                         offsets("stride", "of each axis, in elements of the data"),
                         Attribute::integer("offset", 0, "of the view's first element")
                             .at_least(0)
                             .at_most(max_elements)},
          .result_shapes =
              [](const Node& node) {
                view_of(node);
                return PortShapes{node.inputs.size() == 1 ? node.attributes.list("size")
                                                          : node.shape(port::data)};
              },
          .commutes_with_rounding = true,
          .has_kernels = false,
          .example_attributes = R"({"size": [4, 3], "stride": [1, 10], "offset": 2})",
          .example_inputs = R"({"data": [3, 10]})"};
}

Operator along_an_axis(std::string name, std::string summary, std::string example) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .inputs = {{"data", "any shape"},
                 followed_indices<length_of_dim>("index", "the data's rank")},
      .attributes = {Attribute::integer("dim", {}, "the axis that the index runs along").needed()},
      .result_shapes = result_shapes,
      .example_attributes = R"({"dim": 1})",
      .example_inputs = std::move(example)};
}

}  // namespace

Picks picks_of(const Node& node) {
  if (node.op->name == "embedding") return embedding_picks(node);
  const Index axis = axis_of(node, "dim");
  require_within(node, port::data, axis);
  const Shape& data = node.shape(port::data);
  const Shape& index = node.shape(port::index);
  Shape strides = row_major_strides(data);
  const Index stride = data.empty() ? 0 : std::exchange(strides[axis], 0);
  Picks picks{port::data,
              port::index,
              element_count(data),
              {index, row_major_strides(index)},
              {index, strides},
              stride,
              {}};
  if (node.op->name.starts_with("scatter")) {
    node.shape_of_rank(port::src, data.size());
    require_within(node, port::src, -1);
    picks.in_src = {index, row_major_strides(node.shape(port::src))};
  }
  return picks;
}

Index index_range(const Node& node) {
  return node.op->name == "embedding" ? rows(node) : length_of_dim(node);
}

Strided view_of(const Node& node) {
  const Shape& size = node.attributes.list("size");
  const Shape& stride = node.attributes.list("stride");
  if (stride.size() != size.size())
    throw OperandError("stride", "it needs one number for each of size.");
  if (!limit_passed_by(size).empty())
    throw OperandError("size", "it is over the limit of 2^40 elements.");
  auto last = static_cast<double>(node.attributes.integer("offset"));
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    last += static_cast<double>(size[axis] - 1) * static_cast<double>(stride[axis]);
  if (element_count(size) > 0 && last >= static_cast<double>(element_count(node.shape(port::data))))
    node.reject(port::data, fmt::format("the view reaches its element {}", last));
  if (node.inputs.size() > 1) node.require_shape(1, size, "the view's size");
  return {size, stride, node.attributes.integer("offset")};
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "embedding",
      .summary = "The row of the weight that each index names.",
      .inputs = {followed_indices<rows>("indices", "any shape"), {"weight", "[rows, width]"}},
      .result_shapes = result_shapes,
      .commutes_with_rounding = true,
      .example_inputs = R"({"indices": [3, 17], "weight": [11, 33]})",
  });
  operators.push_back(
      along_an_axis("gather", "The data, with each element's place along dim taken from the index.",
                    R"({"data": [3, 7, 5], "index": [3, 11, 5]})"));
  operators.back().commutes_with_rounding = true;
  operators.push_back(along_an_axis(
      "scatter_add",
      "The data, plus each element of src at the place along dim that the index gives.",
      R"({"data": [3, 7, 5], "index": [3, 11, 5], "src": [3, 11, 5]})"));
  operators.back().inputs.push_back({"src", "at least the index's sizes"});

  Operator& scatter = operators.emplace_back(operators.back());
  scatter.name = "scatter";
  scatter.summary =
      "The data, with each element of src put at its place along dim. Where several meet, any may "
      "stay.";
  scatter.commutes_with_rounding = true;
  scatter.has_kernels = false;

  operators.push_back(strided("as_strided", "A copy of a strided view of the data."));
  Operator& replaced = operators.emplace_back(
      strided("as_strided_scatter", "The data, with a strided view of it replaced by src."));
  replaced.inputs.push_back({"src", "the view's size"});
  replaced.example_inputs = R"({"data": [3, 10], "src": [4, 3]})";
}

}  // namespace consistency::ops::indexing
