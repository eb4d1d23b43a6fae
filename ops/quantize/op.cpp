#include "ops/quantize/quantization.hpp"

namespace consistency::ops::quantize {
namespace {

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

}  // namespace

void add_to(Operators& operators) {
  operators.insert(operators.end(),
                   {quantize_operator(), dequantize_operator(), scaled_matmul_operator()});
}

}  // namespace consistency::ops::quantize
