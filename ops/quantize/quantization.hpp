#pragma once

#include "libconsistency/graph/node.hpp"
#include "ops/quantize/ggml.hpp"

namespace consistency::ops::quantize {

/// One value of the attribute "format".
struct Format {
  std::string_view name;
  std::optional<DType> codes;        ///< None for plain real numbers.
  std::optional<DType> scales = {};  ///< None where they are ordinary floats.
  Index usual_block = 0;             ///< Zero for the whole tensor.
  const GgmlType* ggml = nullptr;

  bool has_integers() const { return codes && !is_float(*codes) && ggml == nullptr; }
};

/// How a tensor is cut into the blocks that share a scale. The last along an axis may be short.
struct Blocks {
  Shape shape, block, grid;

  Index count() const { return element_count(grid); }
  Index block_of(Index element) const;
  /// Calls `visit(first, length)` for each stretch of neighbours in one block.
  void for_each_run(Index number, const std::function<void(Index, Index)>& visit) const;
};

/// The ports of one quantised operand, and the start of its attributes' names.
struct Ports {
  std::string_view prefix;
  int codes, scale, zero_point, global_scale;
};

/// Those of quantize and dequantize, whose results have the first three numbers too.
inline constexpr Ports data_ports{"", 0, 1, 2, 3};
inline constexpr Ports a_ports{"a_", 0, 1, 5, 7}, b_ports{"b_", 2, 3, 6, 8};
inline constexpr int bias_port = 4;

const std::vector<Format>& formats();
/// "a_format", for "format".
std::string attribute_of(const Ports& ports, std::string_view name);
const Format& format_in(const Node& node, const Ports& ports);
/// Whether the node gets real numbers at these ports, and makes the codes.
bool is_written_in(const Node& node, const Ports& ports);

/// What a node says of one of its quantised operands. Making it throws OperandError where the
/// attributes and shapes do not fit together.
struct Quantization {
  Quantization(const Node& node, const Ports& own);

  Ports ports;
  const Format& format;
  bool is_written;
  Blocks blocks;  ///< Its shape is that of the values, also where the port has ggml's bytes.

  // How codes are made.
  double lowest = 0, highest = 0;
  double limit = 0;  ///< What a block's largest size is mapped to.
  double min_scale = 0;
  bool computes_scales = false, is_asymmetric = false;
  std::string scale_rounding;

  Shape codes_shape() const;
  /// The element whose code shares a byte with this one's, or else this one.
  Index nibble_partner(Index element) const;
};

/// The sizes of one scaled_matmul node.
struct Product {
  explicit Product(const Node& node);

  Quantization a, b;
  bool is_b_transposed;
  Index rows, columns, depth;
};

}  // namespace consistency::ops::quantize
