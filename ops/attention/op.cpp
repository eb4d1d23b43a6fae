#include "ops/attention/op.hpp"

#include <cmath>

namespace consistency::ops::attention {
namespace {

/// The shape with other sizes on its last two axes.
Shape with_matrix(Shape shape, Index rows, Index columns) {
  shape.end()[-2] = rows;
  shape.back() = columns;
  return shape;
}

PortShapes result_shapes(const Node& node) {
  const Geometry g(node);
  return {with_matrix(node.shape(port::query), g.queries, g.value_width)};
}

}  // namespace

Shape scores_shape(const Node& node) {
  return with_matrix(node.shape(port::query), node.shape(port::query).end()[-2],
                     node.shape(port::key).end()[-2]);
}

Geometry::Geometry(const Node& node) : is_causal(node.attributes.flag("is_causal")) {
  const Shape& query = node.shape(port::query);
  if (query.size() < 2)
    node.reject(port::query, "it needs at least two axes: [..., queries, width]");
  const Shape& key = node.shape_of_rank(port::key, query.size());
  queries = query.end()[-2];
  keys = key.end()[-2];
  width = query.back();
  value_width = node.shape_of_rank(port::value, query.size()).back();
  if (width == 0) node.reject(port::query, "its width must be at least 1");

  Shape expected = with_matrix(query, keys, width);
  if (query.size() > 2 && key.end()[-3] > 0 && query.end()[-3] > 0 &&
      query.end()[-3] % key.end()[-3] == 0) {
    group = query.end()[-3] / key.end()[-3];
    expected.end()[-3] = key.end()[-3];
  }
  node.require_shape(port::key, expected,
                     "the query's batch and width, with heads that divide the query's");
  node.require_shape(port::value, with_matrix(key, keys, value_width), "one row for each key");
  key_heads = element_count({key.begin(), key.end() - 2});
  scale = node.attributes.real_or("scale", 1 / std::sqrt(static_cast<double>(width)));

  if (!node.has(port::mask)) return;
  const Shape scores = scores_shape(node);
  if (broadcast_shape(node.shape(port::mask), scores) != scores)
    node.reject(port::mask, "it must broadcast to the scores' " + shape_text(scores));
  in_mask = Broadcast(node.shape(port::mask), scores).source;
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "attention",
      .summary = "softmax(query * key^T * scale + mask) * value. A query with no key gives zeros.",
      .inputs =
          {{"query", "[..., heads, queries, width]"},
           {.name = "key", .layout = "[..., key heads, keys, width]", .has_costly_gradient = true},
           {.name = "value",
            .layout = "[..., key heads, keys, value width]",
            .has_costly_gradient = true},
           {.name = "attn_mask",
            .layout = "up to [..., heads, queries, keys]; added, or boolean with true to attend",
            .optional = true,
            .holds = Port::Holds::reals_or_mask}},
      .attributes = {Attribute::flag("is_causal", false, "query i sees only the keys up to i"),
                     Attribute::real("scale", {}, "null is 1 / sqrt(width)")},
      .result_shapes = result_shapes,
      .factors = {port::query, port::key, port::value},
      .example_attributes = R"({"is_causal": true})",
      .example_inputs =
          R"({"query": [1, 4, 33, 16], "key": [1, 2, 33, 16], "value": [1, 2, 33, 16]})",
  });
}

}  // namespace consistency::ops::attention
