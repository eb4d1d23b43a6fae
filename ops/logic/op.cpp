#include "ops/logic/op.hpp"

namespace consistency::ops::logic {
namespace {

Port real_port(std::string name) {
  return {.name = std::move(name), .layout = "any shape that broadcasts", .differentiable = false};
}

Port whole_port(std::string name, Port::Holds holds, Distribution (*natural)(const Node&)) {
  Port port = real_port(std::move(name));
  port.holds = holds;
  port.natural_distribution = natural;
  port.follows_alternatives = true;
  return port;
}

Port mask_port(std::string name) {
  return whole_port(std::move(name), Port::Holds::booleans,
                    [](const Node& /*node*/) -> Distribution { return Boolean{}; });
}

template <Index Low, Index High>
Port integer_port(std::string name) {
  return whole_port(std::move(name), Port::Holds::indices,
                    [](const Node& /*node*/) -> Distribution {
                      return Integer{Low, High};
                    });
}

PortShapes result_shapes(const Node& node) {
  const Shape shape = common_shape(node);
  for (const std::optional<Shape>& input : node.input_shapes)
    const Broadcast checked(input.value(), shape);
  return {shape};
}

Operator bitcast_operator() {
  const Names dtypes{"f32", "f16", "bf16", "e4m3", "e5m2", "e8m0", "i32", "i16", "i8", "u8"};
  return {
      .name = "bitcast",
      .summary = "The same bits, as another dtype of the same size.",
      .inputs = {{.name = "data",
                  .layout = "any shape",
                  .differentiable = false,
                  .natural_distribution =
                      [](const Node& node) {
                        return usual_distribution(
                            parse_dtype(node.attributes.choice("from")).value());
                      },
                  .dtype_in =
                      [](const Node& node) {
                        return parse_dtype(node.attributes.choice("from"));
                      }}},
      .results = {{.name = "output",
                   .dtype_in =
                       [](const Node& node) { return parse_dtype(node.attributes.choice("to")); }}},
      .attributes = {Attribute::choice("from", dtypes, "the data's dtype").needed(),
                     Attribute::choice("to", dtypes, "the result's").needed()},
      .result_shapes =
          [](const Node& node) {
            const auto bytes = [&](const char* key) {
              return size_of(parse_dtype(node.attributes.choice(key)).value());
            };
            if (bytes("from") != bytes("to"))
              throw OperandError("to", "the two dtypes must have the same size.");
            return PortShapes{node.shape(0)};
          },
      .has_kernels = false,
      .example_attributes = R"({"from": "f32", "to": "i32"})",
      .example_inputs = R"({"data": [3, 33]})",
  };
}

}  // namespace

Shape common_shape(const Node& node) {
  Shape shape;
  for (int port = 0; port < std::ssize(node.inputs); ++port) {
    const std::optional<Shape> both = broadcast_shape(shape, node.shape(port));
    if (!both) node.reject(port, "it must broadcast with " + shape_text(shape));
    shape = *both;
  }
  return shape;
}

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary, std::vector<Port> inputs,
                       DType dtype) -> Operator& {
    const bool has_one = inputs.size() == 1;
    return operators.emplace_back(Operator{
        .name = std::move(name),
        .summary = std::move(summary),
        .inputs = std::move(inputs),
        .results = {{"output", false, dtype}},
        .result_shapes = result_shapes,
        .has_kernels = false,
        .example_inputs = has_one ? R"({"a": [3, 5, 33]})" : R"({"a": [3, 5, 33], "b": [5, 1]})"});
  };
  for (const auto& [name, sign] :
       {std::pair("eq", "=="), {"ne", "!="}, {"lt", "<"}, {"le", "<="}, {"gt", ">"}, {"ge", ">="}})
    add(name, std::string("Whether a ") + sign + " b.", {real_port("a"), real_port("b")},
        DType::boolean)
        .example_inputs =
        R"({"a": {"shape": [3, 5, 33], "dist": "integer", "high": 3}, "b": {"shape": [5, 1], "dist": "integer", "high": 3}})";
  add("isnan", "Whether a is NaN.", {real_port("a")}, DType::boolean).example_inputs =
      R"({"a": {"values": [1, "nan", "inf", 0]}})";

  add("logical_not", "The opposite of a mask.", {mask_port("a")}, DType::boolean);
  for (const std::string word : {"and", "or", "xor"}) {
    add("logical_" + word, "a " + word + " b, of two masks.", {mask_port("a"), mask_port("b")},
        DType::boolean);
    add("bitwise_" + word, "a " + word + " b, bit by bit.",
        {integer_port<-128, 128>("a"), integer_port<-128, 128>("b")}, DType::i64);
  }
  const std::vector<Port> integer_and_count{integer_port<-128, 128>("a"), integer_port<1, 6>("b")};
  add("left_shift", "a times 2 to the power of b.", integer_and_count, DType::i64);
  add("right_shift", "a over 2 to the power of b, rounded down.", integer_and_count, DType::i64);
  add("floor_divide", "a / b of two integers, rounded down.", integer_and_count, DType::i64);
  operators.push_back(bitcast_operator());

  operators.push_back(
      {.name = "where",
       .summary = "a where the condition holds, and b elsewhere.",
       .inputs = {mask_port("condition"),
                  {"a", "any shape that broadcasts"},
                  {"b", "any shape that broadcasts"}},
       .result_shapes = result_shapes,
       .commutes_with_rounding = true,
       .has_kernels = false,
       .example_inputs = R"({"condition": [5, 33], "a": [3, 5, 33], "b": [5, 1]})"});
}

}  // namespace consistency::ops::logic
