#include "ops/indexing/op.hpp"

#include <fmt/core.h>

#include <utility>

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
  if (node.op->name == "scatter_add") return {node.shape(port::data)};
  Shape shape = node.shape(picks.index_port);
  if (node.op->name == "embedding") shape.push_back(picks.stride);
  return {shape};
}

Operator along_an_axis(std::string name, std::string summary, std::string example) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .inputs = {{"data", "any shape"}, index_port<length_of_dim>("index", "the data's rank")},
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
  if (node.op->name == "scatter_add") {
    node.shape_of_rank(port::src, data.size());
    require_within(node, port::src, -1);
    picks.in_src = {index, row_major_strides(node.shape(port::src))};
  }
  return picks;
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "embedding",
      .summary = "The row of the weight that each index names.",
      .inputs = {index_port<rows>("indices", "any shape"), {"weight", "[rows, width]"}},
      .result_shapes = result_shapes,
      .example_inputs = R"({"indices": [3, 17], "weight": [11, 33]})",
  });
  operators.push_back(
      along_an_axis("gather", "The data, with each element's place along dim taken from the index.",
                    R"({"data": [3, 7, 5], "index": [3, 11, 5]})"));
  operators.push_back(along_an_axis(
      "scatter_add",
      "The data, plus each element of src at the place along dim that the index gives.",
      R"({"data": [3, 7, 5], "index": [3, 11, 5], "src": [3, 11, 5]})"));
  operators.back().inputs.push_back({"src", "at least the index's sizes"});
}

}  // namespace consistency::ops::indexing
