#include "ops/quantize/quantization.hpp"

#include <fmt/format.h>

#include <utility>

namespace consistency::ops::quantize {
namespace {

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

}  // namespace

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

Index Quantization::nibble_partner(Index element) const {
  if (const GgmlType* const ggml = format.ggml)
    return element - element % ggml->length + ggml->nibble_partner(element % ggml->length);
  const bool is_packed = format.codes && is_nibble(*format.codes);
  return is_packed ? std::min(element ^ 1, element_count(blocks.shape) - 1) : element;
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

}  // namespace consistency::ops::quantize
