#include "tests/support/tensor_core_kernels.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "libconsistency/run/draws.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency::test {
namespace {

using Operands = TensorCore::Operands;
using Line = std::vector<float>;
using Lines = std::vector<Line>;

constexpr Index head_width = 64;

template <class At>
Lines lines_of(Index count, Index length, At at) {
  Lines lines(count, Line(length));
  for (Index line = 0; line < count; ++line) {
    for (Index k = 0; k < length; ++k) lines[line][k] = static_cast<float>(at(line, k));
  }
  return lines;
}

Lines rows_of(const Tensor& matrix) {
  const Index length = matrix.shape().back();
  return lines_of(matrix.size() / length, length,
                  [&](Index row, Index k) { return matrix.at(row * length + k); });
}

Lines transposed(const Lines& lines) {
  return lines_of(std::ssize(lines.front()), std::ssize(lines),
                  [&](Index line, Index k) { return lines[k][line]; });
}

/// One tensor core, with what a library does around it.
struct Unit {
  const TensorCore& core;
  FloatFormat format;
  bool truncates;  ///< Triton leaves f32 factors for the unit to truncate, and cuBLAS rounds them.

  Lines narrowed(Lines lines) const {
    for (Line& line : lines) {
      for (float& x : line) {
        const double step = format.ulp(double{x});
        x = static_cast<float>(truncates ? std::trunc(x / step) * step : format.round(double{x}));
      }
    }
    return lines;
  }

  float dot(std::span<const float> a, std::span<const float> b, float c = 0) const {
    const TensorCore::Formats formats{format, format, format_of(DType::f32)};
    if (core.sum_bits == 23) return core.multiply_add(a, b, c, formats);
    constexpr std::size_t run = 128;
    for (std::size_t k = 0; k < a.size(); k += run) {
      const std::size_t count = std::min(run, a.size() - k);
      c += core.multiply_add(a.subspan(k, count), b.subspan(k, count), 0, formats);
    }
    return c;
  }

  /// Each line of `left` with each of `right`.
  Lines product(const Lines& left, const Lines& right) const {
    const Lines a = narrowed(left), b = narrowed(right);
    return lines_of(std::ssize(a), std::ssize(b),
                    [&](Index i, Index j) { return dot(a[i], b[j]); });
  }
};

/// With padding 1, and the channels varying fastest in each sum, as cuDNN has them.
Lines convolution(const Unit& unit, const Tensor& data, const Tensor& weight) {
  const Index channels = data.shape()[1], side = data.shape()[2];
  const Lines filters = lines_of(weight.shape()[0], 9 * channels, [&](Index filter, Index k) {
    return weight.at((filter * channels + k % channels) * 9 + k / channels);
  });
  return unit.product(filters, lines_of(side * side, 9 * channels, [&](Index place, Index k) {
                        const Index y = place / side + k / channels / 3 - 1,
                                    x = place % side + k / channels % 3 - 1;
                        return y < 0 || y >= side || x < 0 || x >= side
                                   ? 0
                                   : data.at((k % channels * side + y) * side + x);
                      }));
}

/// As FlashAttention-2: an online softmax over tiles of keys, and a backward pass from the stored
/// output.
std::map<std::string, Lines> flash_attention(const Unit& unit, const FloatFormat& storage,
                                             const Lines& query, const Lines& key,
                                             const Lines& value, const Lines& incoming) {
  constexpr Index tile = 64;
  const float scale = 1 / std::sqrt(float{head_width});
  const Index queries = std::ssize(query), keys = std::ssize(key);
  const Lines scores = unit.product(query, key), value_columns = unit.narrowed(transposed(value));
  Lines output(queries, Line(head_width));
  Line log_sums(queries), averages(queries);
  for (Index row = 0; row < queries; ++row) {
    float largest = -INFINITY, sum = 0;
    for (Index first = 0; first < keys; first += tile) {
      const std::span own = std::span(scores[row]).subspan(first, std::min(tile, keys - first));
      const float earlier =
          std::exchange(largest, std::max(largest, std::ranges::max(own) * scale));
      const float shrink = std::exp(earlier - largest);
      const Lines powers = lines_of(
          1, std::ssize(own), [&](Index, Index k) { return std::exp(own[k] * scale - largest); });
      sum = std::accumulate(powers[0].begin(), powers[0].end(), 0.0F) + sum * shrink;
      const Line weights = unit.narrowed(powers)[0];
      for (Index e = 0; e < head_width; ++e)
        output[row][e] = unit.dot(weights, std::span(value_columns[e]).subspan(first, own.size()),
                                  output[row][e] * shrink);
    }
    log_sums[row] = largest + std::log(sum);
    for (float& x : output[row]) x = static_cast<float>(storage.round(double{x / sum}));
  }
  if (incoming.empty()) return {{"output", output}};

  for (Index row = 0; row < queries; ++row)
    averages[row] =
        std::inner_product(output[row].begin(), output[row].end(), incoming[row].begin(), 0.0F);
  const Lines of_weights = unit.product(incoming, value);
  const Lines weights = lines_of(queries, keys, [&](Index row, Index k) {
    return std::exp(scores[row][k] * scale - log_sums[row]);
  });
  const Lines of_scores = lines_of(queries, keys, [&](Index row, Index k) {
    return weights[row][k] * (of_weights[row][k] - averages[row]);
  });
  const auto scaled = [&](const Lines& lines) {
    return lines_of(std::ssize(lines), head_width,
                    [&](Index i, Index e) { return lines[i][e] * scale; });
  };
  return {{"output", output},
          {"query.grad", scaled(unit.product(of_scores, transposed(key)))},
          {"key.grad", scaled(unit.product(transposed(of_scores), transposed(query)))},
          {"value.grad", unit.product(transposed(weights), transposed(incoming))}};
}

DType factor_dtype(Operands operands, Seed seed) {
  switch (operands) {
    case Operands::f16: return DType::f16;
    case Operands::bf16: return DType::bf16;
    case Operands::tf32: return DType::f32;
    default: return seed % 2 == 0 ? DType::e4m3 : DType::e5m2;
  }
}

std::vector<std::pair<std::string, Shape>> shapes_of(const TensorCoreCase& c) {
  const auto side = static_cast<Index>(std::sqrt(c.elements));
  if (c.op == "matmul") return {{"a", {side, c.depth}}, {"b", {c.depth, side}}};
  if (c.op == "linear")
    return {{"data", {side, c.depth}}, {"weight", {side, c.depth}}, {"bias", {side}}};
  if (c.op == "conv2d") {
    const Index channels = (c.depth + 4) / 9, pixels = static_cast<Index>(std::sqrt(side)) + 1;
    return {{"data", {1, channels, pixels, pixels}}, {"weight", {side, channels, 3, 3}}};
  }
  const Shape keys{1, 1, c.depth, head_width};
  return {{"query", {1, 1, (c.elements + head_width - 1) / head_width, head_width}},
          {"key", keys},
          {"value", keys}};
}

std::string spec_text(const TensorCoreCase& c, DType factors) {
  std::string inputs, dtypes;
  for (const auto& [name, shape] : shapes_of(c)) {
    inputs += fmt::format(R"("{}": {{"shape": {}, "dist": "{}"}},)", name, shape_text(shape),
                          c.is_positive ? "uniform" : "normal");
    if (name != "bias") dtypes += fmt::format(R"("{}": "{}",)", name, name_of(factors));
  }
  const DType storage = c.stores_f32 ? DType::f32 : is_fp8(factors) ? DType::bf16 : factors;
  return fmt::format(
      R"({{"op": "{}", "attrs": {{{}}}, "inputs": {{{}}}, "grad_req": "{}",
           "contexts": [{{"backend": "cpu", "dtype": "{}", "dtypes": {{{}}}, "tf32": {}}}]}})",
      c.op, c.op == "conv2d" ? R"("padding": 1)" : "", inputs,
      c.op == "attention" && c.depth <= 128 ? "write" : "null", name_of(storage), dtypes,
      c.core.operands == Operands::tf32);
}

}  // namespace

bool TensorCoreCase::exists() const {
  if (core.operands == Operands::tf32) return stores_f32;
  if (core.operands == Operands::fp8) return op == "matmul" || op == "linear";
  return op != "attention" || !stores_f32;
}

Spec TensorCoreCase::recorded(const Catalogue& catalogue, Seed seed) const {
  const DType factors = factor_dtype(core.operands, seed);
  Spec spec = read_specs(spec_text(*this, factors), "spec.json", catalogue).front();
  Context& context = spec.contexts.front();
  const Program& program = spec.program;
  const Tensors sources = own_sources(spec, context.precision, seed);
  const auto input = [&](int port) -> const Tensor& { return *sources[program.inputs[port]]; };
  const bool is_tf32 = core.operands == Operands::tf32;
  const Unit unit{core, is_tf32 ? tf32_format : format_of(factors), is_tf32 && seed % 2 == 0};

  std::map<std::string, Lines> results;
  if (op == "matmul")
    results["output"] = unit.product(rows_of(input(0)), transposed(rows_of(input(1))));
  if (op == "conv2d") results["output"] = convolution(unit, input(0), input(1));
  if (op == "linear") {
    const Lines sums = unit.product(rows_of(input(0)), rows_of(input(1)));
    results["output"] = lines_of(std::ssize(sums), input(2).size(), [&](Index row, Index column) {
      return sums[row][column] + static_cast<float>(input(2).at(column));
    });
  }
  if (op == "attention") {
    results = flash_attention(
        unit, format_of(context.precision.dtype), rows_of(input(0)), rows_of(input(1)),
        rows_of(input(2)),
        program.head_grads.empty() ? Lines() : rows_of(*sources[program.head_grads.front()]));
  }

  context.backend = "recorded";
  context.recording.resize(program.tensors.size());
  for (const TensorId id : program.compared(Phase::train)) {
    Tensor values(context.precision.dtype, program.tensors[id].shape);
    for (Index i = 0; const Line& line : results.at(program.tensors[id].name)) {
      for (const float value : line) values.set(i++, value);
    }
    context.recording[id] = share(std::move(values));
  }
  return spec;
}

}  // namespace consistency::test
