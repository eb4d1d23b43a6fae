#include "ops/quantize/op.hpp"

#include <fmt/format.h>

namespace consistency::ops::quantize {
namespace {

const std::vector<Format>& formats() {
  using enum DType;
  static const std::vector<Format> all = [] {
    std::vector<Format> list{{"none", {}},
                             {"int8", i8},
                             {"uint8", u8},
                             {"int4", i4},
                             {"uint4", u4},
                             {"fp8", e4m3},
                             {"fp8_e5m2", e5m2},
                             {"mxfp8", e4m3, e8m0, 32},
                             {"mxfp8_e5m2", e5m2, e8m0, 32},
                             {"mxfp4", e2m1, e8m0, 32},
                             {"nvfp4", e2m1, e4m3, 16}};
    for (const GgmlType& type : ggml_types) list.push_back({type.name, u8, {}, type.length, &type});
    return list;
  }();
  return all;
}

std::string attribute_of(const Ports& ports, std::string_view name) {
  return fmt::format("{}{}", ports.prefix, name);
}

const Format& format_in(const Node& node, const Ports& ports) {
  return *std::ranges::find(formats(), node.attributes.choice(attribute_of(ports, "format")),
                            &Format::name);
}

bool is_written_in(const Node& node, const Ports& ports) {
  return node.op->name == "quantize" ||
         (ports.prefix == "a_" && node.attributes.flag("quantize_a"));
}

/// The axis that a product sums over, along which a lone number of "block" lies.
std::size_t main_axis(const Node& node, const Ports& ports, std::size_t rank) {
  return ports.prefix == "b_" && !node.attributes.flag("transpose_b") ? 0 : rank - 1;
}

Shape shape_of_values(const Node& node, const Ports& ports, const Format& format) {
  Shape shape = node.shape(ports.codes);
  if (shape.empty()) node.reject(ports.codes, "it needs at least one axis");
  const GgmlType* const ggml = format.ggml;
  if (ggml == nullptr) return shape;
  if (main_axis(node, ports, shape.size()) + 1 != shape.size())
    throw OperandError("b_format",
                       R"(ggml's blocks lie along rows, so b is [N, K]. Set "transpose_b".)");
  if (is_written_in(node, ports)) {
    if (shape.back() % ggml->length != 0)
      node.reject(ports.codes, fmt::format("a row must be whole blocks of {}", ggml->length));
    return shape;
  }
  if (shape.back() % ggml->bytes != 0)
    node.reject(ports.codes,
                fmt::format("it holds bytes, and in {} a row of K elements has K / {} * {} of them",
                            ggml->name, ggml->length, ggml->bytes));
  shape.back() = shape.back() / ggml->bytes * ggml->length;
  return shape;
}

Index blocks_along(Index whole, Index part) { return (whole + part - 1) / part; }

/// Zero stands for a whole axis.
Shape stated_block(const Node& node, const Ports& ports, const Format& format, const Shape& shape) {
  const std::string name = attribute_of(ports, "block");
  const bool is_stated = node.attributes.is_set(name);
  if (is_stated && format.ggml != nullptr)
    throw OperandError(name, fmt::format("{} has blocks of its own. Remove this.", format.name));
  Shape block(shape.size(), 0);
  const Shape stated = is_stated ? node.attributes.list(name) : Shape{format.usual_block};
  if (stated.empty() || stated.size() > shape.size())
    throw OperandError(name, fmt::format("this needs from one number to {}.", shape.size()));
  if (is_stated || format.usual_block > 0) {
    std::ranges::fill(block, 1);
    std::ranges::copy(stated, stated.size() == 1 ? block.begin() + static_cast<Index>(main_axis(
                                                                       node, ports, shape.size()))
                                                 : block.end() - std::ssize(stated));
  } else if (node.has(ports.scale) && node.shape(ports.scale).size() == shape.size()) {
    // The scale's shape says it, where its blocks are whole.
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Index count = node.shape(ports.scale)[axis];
      block[axis] = count > 0 && shape[axis] % count == 0 ? shape[axis] / count : 0;
    }
  }
  return block;
}

Blocks blocks_of(const Node& node, const Ports& ports, const Format& format) {
  Blocks blocks{shape_of_values(node, ports, format), {}, {}};
  blocks.block = stated_block(node, ports, format, blocks.shape);
  for (std::size_t axis = 0; Index & size : blocks.block) {
    const Index whole = blocks.shape[axis++];
    blocks.grid.push_back(size <= 0 ? 1 : blocks_along(whole, size));
    if (size <= 0) size = std::max<Index>(whole, 1);
  }
  return blocks;
}

void check_scales(const Node& node, const Quantization& q) {
  const auto squeezed = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  const auto forbid = [&](int port, std::string_view why) {
    if (node.has(port))
      throw OperandError(node.input_name(port),
                         fmt::format("{} {}. Remove this.", q.format.name, why));
  };
  for (const int port : {q.ports.scale, q.ports.zero_point}) {
    if (q.format.ggml != nullptr) forbid(port, "keeps its scales in its blocks");
    if (node.has(port) && squeezed(node.shape(port)) != squeezed(q.blocks.grid))
      node.require_shape(port, q.blocks.grid,
                         fmt::format(R"(one for each block of {}, which "{}" sets)",
                                     shape_text(q.blocks.block), attribute_of(q.ports, "block")));
  }
  if (!q.format.has_integers()) forbid(q.ports.zero_point, "has no zero point");
  if (q.computes_scales)
    forbid(q.ports.zero_point, "computes its zero points where it computes its scales");
  if (q.format.name != "nvfp4") forbid(q.ports.global_scale, "has no second scale");
  if (node.has(q.ports.global_scale) && element_count(node.shape(q.ports.global_scale)) != 1)
    node.reject(q.ports.global_scale, "it must have one element");
  if (!q.is_written && q.format.scales && !node.has(q.ports.scale))
    throw OperandError(node.input_name(q.ports.codes),
                       fmt::format("{} needs {}, with shape {}.", q.format.name,
                                   node.input_name(q.ports.scale), shape_text(q.blocks.grid)));
}

void read_rules(const Node& node, Quantization& q) {
  const Attributes& given = node.attributes;
  const std::string format_key = attribute_of(q.ports, "format");
  const GgmlType* const ggml = q.format.ggml;
  if (!q.format.codes)
    throw OperandError(format_key,
                       fmt::format(R"(name the format to quantise to, in "{}".)", format_key));
  if (ggml != nullptr && !ggml->has_one_quantizer())
    throw OperandError(
        format_key,
        fmt::format(
            "{} is made by a search, so no one result is the right one. It can only be read.",
            ggml->name));
  q.highest = ggml != nullptr ? ggml->highest_code() : highest_in(*q.format.codes);
  q.lowest = ggml != nullptr ? ggml->lowest_code() : lowest_in(*q.format.codes);
  q.computes_scales = !node.has(q.ports.scale);
  q.is_asymmetric = q.format.has_integers() && (q.lowest == 0 || given.flag("asymmetric"));
  if (given.flag("narrow_range") && q.lowest < 0) q.lowest = -q.highest;
  q.limit = given.real_or("limit", q.highest);
  q.min_scale = given.real("min_scale");
  q.scale_rounding = given.choice("scale_rounding");
}

/// The ports of one operand, with their dtypes and what is drawn for them.
template <const Ports& Own>
struct OperandPorts {
  static Port port(std::string name, std::string layout, bool optional = true) {
    return {.name = std::move(name),
            .layout = std::move(layout),
            .optional = optional,
            .differentiable = false};
  }

  static Port codes(std::string name, std::string layout) {
    Port made = port(std::move(name), std::move(layout), /*optional=*/false);
    made.dtype_in = [](const Node& node) {
      return is_written_in(node, Own) ? std::nullopt : format_in(node, Own).codes;
    };
    made.natural_distribution = draw_codes;
    made.lattice = [](const Node& node) -> Lattice {
      if (!is_written_in(node, Own)) return {};
      return {.block_of = std::bind_front(&Blocks::block_of, Quantization(node, Own).blocks)};
    };
    return made;
  }

  static Port scale() {
    Port made = port(attribute_of(Own, "scale"), "one for each block");
    made.dtype_in = [](const Node& node) { return format_in(node, Own).scales; };
    // Values then have a size of about 1, and some of a normal draw saturate.
    made.natural_distribution = [](const Node& node) -> Distribution {
      const std::optional<DType> dtype = format_in(node, Own).codes;
      const double highest = !dtype             ? 2
                             : is_float(*dtype) ? highest_in(*dtype)
                                                : (highest_in(*dtype) - lowest_in(*dtype)) / 2;
      return Uniform{0.75 / highest, 4 / highest};
    };
    return made;
  }

  static Port zero_point() {
    Port made = port(attribute_of(Own, "zero_point"), "one for each block");
    made.dtype_in = [](const Node& /*node*/) { return std::optional(DType::i32); };
    made.takes_other_dtypes = true;
    made.natural_distribution = [](const Node& node) -> Distribution {
      const DType dtype = format_in(node, Own).codes.value();
      const auto lowest = static_cast<Index>(lowest_in(dtype)),
                 count = static_cast<Index>(highest_in(dtype)) + 1 - lowest;
      return Integer{lowest + count / 4, lowest + 3 * count / 4};
    };
    return made;
  }

  static Port global_scale() {
    Port made = port(attribute_of(Own, "global_scale"), "one element, for nvfp4");
    made.natural_distribution = [](const Node& /*node*/) -> Distribution {
      return Uniform{0.3, 2};
    };
    return made;
  }

  static Distribution draw_codes(const Node& node) {
    const Format& format = format_in(node, Own);
    if (!format.codes || is_written_in(node, Own)) return Normal{};
    const GgmlType* const ggml = format.ggml;
    if (ggml == nullptr)
      return is_float(*format.codes) ? FloatCodes{*format.codes}
                                     : usual_distribution(*format.codes);
    const double sub_scale = ggml->has_one_quantizer() ? 1 : 64,
                 step = 4 / sub_scale / ggml->highest_code();
    BlockBytes blocks{ggml->bytes,
                      {{ggml->d_at, {ggml->zero > 0 ? -step : step / 4, step}}},
                      ggml->kind == GgmlType::Kind::q8};
    if (ggml->m_at != GgmlType::absent)
      blocks.scales.emplace_back(ggml->m_at,
                                 sub_scale > 1 ? Uniform{0, 2 / sub_scale} : Uniform{-2, 0});
    return blocks;
  }
};

Attribute format_attribute(std::string name, std::string help, bool may_be_plain) {
  Names names = names_of(formats());
  if (!may_be_plain) names.erase(names.begin());
  Attribute attribute = Attribute::choice(std::move(name), std::move(names), std::move(help));
  return may_be_plain ? attribute : std::move(attribute).needed();
}

Attribute block_attribute(std::string name) {
  return Attribute::list(std::move(name),
                         "the shape that shares one scale, with 0 for a whole axis; one number is "
                         "a group of that length")
      .at_least(0);
}

std::vector<Attribute> with_rules(std::vector<Attribute> attributes) {
  attributes.insert(
      attributes.end(),
      {Attribute::flag("asymmetric", false, "integers get zero points, as unsigned ones always do"),
       Attribute::flag("narrow_range", false, "the lowest code is -127, or -7"),
       Attribute::real("limit", {}, "what a block's largest size becomes; null is the highest code")
           .at_least(0.5),
       Attribute::real("min_scale", 0, "the least scale that is computed").at_least(0),
       Attribute::choice("scale_rounding", {"floor", "ceil", "even"},
                         "how an e8m0 scale's exponent is chosen")});
  return attributes;
}

bool is_a_scale(const Node& /*node*/, const std::string& port) { return port.ends_with("scale"); }

Operator quantize_operator() {
  using Data = OperandPorts<data_ports>;
  return {
      .name = "quantize",
      .summary =
          "Codes for the data. Without a scale it computes one for each block, and gives that too.",
      .inputs = {Data::codes("data", "any shape"), Data::scale(), Data::zero_point(),
                 Data::global_scale()},
      .results = {{.name = "output",
                   .dtype_in = [](const Node& node) { return format_in(node, data_ports).codes; }},
                  {.name = "scale",
                   .dtype_in = [](const Node& node) { return format_in(node, data_ports).scales; }},
                  {.name = "zero_point", .dtype = DType::i32}},
      .attributes =
          with_rules({format_attribute("format", "of the codes", false), block_attribute("block")}),
      .result_shapes =
          [](const Node& node) {
            const Quantization q(node, data_ports);
            PortShapes shapes{q.codes_shape(), {}, {}};
            if (q.computes_scales && q.format.ggml == nullptr)
              shapes[data_ports.scale] = q.blocks.grid;
            if (q.computes_scales && q.is_asymmetric) shapes[data_ports.zero_point] = q.blocks.grid;
            return shapes;
          },
      .has_kernels = false,
      .is_quantized = true,
      .quantizes = [](const Node& /*node*/) { return true; },
      .keeps_full_precision = is_a_scale,
      .example_attributes = R"({"format": "fp8", "block": 128})",
      .example_inputs = R"({"data": [5, 384]})",
  };
}

Operator dequantize_operator() {
  using Data = OperandPorts<data_ports>;
  return {
      .name = "dequantize",
      .summary = "What the codes stand for: (code - zero_point) * scale.",
      .inputs = {Data::codes("data", "any shape"), Data::scale(), Data::zero_point(),
                 Data::global_scale()},
      .results = {{"output"}},
      .attributes = {format_attribute("format", "of the codes", false), block_attribute("block")},
      .result_shapes =
          [](const Node& node) { return PortShapes{Quantization(node, data_ports).blocks.shape}; },
      .has_kernels = false,
      .is_quantized = true,
      .keeps_full_precision = is_a_scale,
      .example_attributes = R"({"format": "int4", "block": 32})",
      .example_inputs = R"({"data": [5, 96], "scale": [5, 3]})",
  };
}

bool gives_integers(const Node& node) {
  const auto has = [&](int port) { return node.inputs[port] != no_tensor; };
  return format_in(node, a_ports).has_integers() && format_in(node, b_ports).has_integers() &&
         !node.attributes.flag("quantize_a") && !has(a_ports.scale) && !has(b_ports.scale) &&
         !has(bias_port);
}

Operator scaled_matmul_operator() {
  using A = OperandPorts<a_ports>;
  using B = OperandPorts<b_ports>;
  return {
      .name = "scaled_matmul",
      .summary =
          "The product of what a and b stand for, plus the bias. Of integers without scales, it is "
          "i32.",
      .inputs = {A::codes("a", "[..., K]"), A::scale(), B::codes("b", "[K, N]"), B::scale(),
                 A::port("bias", "[N]"), A::zero_point(), B::zero_point(), A::global_scale(),
                 B::global_scale()},
      .results = {{.name = "output",
                   .dtype_in =
                       [](const Node& node) {
                         return gives_integers(node) ? std::optional(DType::i32) : std::nullopt;
                       }}},
      .attributes = with_rules(
          {format_attribute("a_format", "of a", true), format_attribute("b_format", "of b", true),
           block_attribute("a_block"), block_attribute("b_block"),
           Attribute::flag("transpose_b", false, "b is stored as [N, K]"),
           Attribute::choice("dequantize_to", {"storage", "f16", "bf16"},
                             "the type that a kernel may round the factors to"),
           Attribute::flag(
               "quantize_a", false,
               "a is real, and the kernel quantises it to a_format by the rules that follow")}),
      .result_shapes =
          [](const Node& node) {
            const Product product(node);
            Shape shape = product.a.blocks.shape;
            shape.back() = product.columns;
            return PortShapes{shape};
          },
      .has_kernels = false,
      .is_quantized = true,
      .quantizes = [](const Node& node) { return node.attributes.flag("quantize_a"); },
      .is_whole = gives_integers,
      .keeps_full_precision = is_a_scale,
      .factors = {a_ports.codes, b_ports.codes},
      .example_attributes = R"({"a_format": "int8", "b_format": "int8", "transpose_b": true})",
      .example_inputs = R"({"a": [17, 96], "a_scale": [17, 1], "b": [33, 96], "b_scale": [33, 1]})",
  };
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

Index Blocks::block_of(Index element) const {
  Index number = 0, stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
    number += element % shape[axis] / block[axis] * stride;
    stride *= grid[axis];
  }
  return number;
}

void Blocks::for_each_run(Index number, const std::function<void(Index, Index)>& visit) const {
  Shape corner = unravel(number, grid), sizes = block;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    corner[axis] *= block[axis];
    sizes[axis] = std::min(block[axis], shape[axis] - corner[axis]);
  }
  const Index length = std::exchange(sizes.back(), 1);
  for (Index run = 0, runs = length > 0 ? element_count(sizes) : 0; run < runs; ++run) {
    Index first = 0, stride = 1, rest = run;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= sizes[axis]) {
      first += (corner[axis] + rest % sizes[axis]) * stride;
      stride *= shape[axis];
    }
    visit(first, length);
  }
}

Quantization::Quantization(const Node& node, const Ports& own)
    : ports(own),
      format(format_in(node, own)),
      is_written(is_written_in(node, own)),
      blocks(blocks_of(node, own, format)) {
  if (is_written) read_rules(node, *this);
  check_scales(node, *this);
}

Shape Quantization::codes_shape() const {
  Shape shape = blocks.shape;
  if (format.ggml != nullptr)
    shape.back() = shape.back() / format.ggml->length * format.ggml->bytes;
  return shape;
}

Product::Product(const Node& node)
    : a(node, a_ports), b(node, b_ports), is_b_transposed(node.attributes.flag("transpose_b")) {
  node.shape_of_rank(b_ports.codes, 2);
  const Shape& of_a = a.blocks.shape;
  rows = element_count({of_a.begin(), of_a.end() - 1});
  depth = of_a.back();
  columns = b.blocks.shape[is_b_transposed ? 0 : 1];
  if (const Index of_b = b.blocks.shape[is_b_transposed ? 1 : 0]; of_b != depth)
    node.reject(b_ports.codes,
                fmt::format("that is {} to sum over, and a has {}. Mind \"transpose_b\"",
                            counted(of_b, "element"), depth));
  node.require_shape(bias_port, {columns}, "one value for each column");
}

void add_to(Operators& operators) {
  operators.insert(operators.end(), {quantize_operator(), dequantize_operator(),
                                     scaled_matmul_operator(), bitcast_operator()});
}

}  // namespace consistency::ops::quantize
