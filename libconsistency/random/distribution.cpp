#include "libconsistency/random/distribution.hpp"

#include <algorithm>

#include "libconsistency/core/parallel.hpp"

namespace consistency {
namespace {

void fill(const Normal& normal, std::span<double> values, RandomStream& stream) {
  stream.normal(values);
  if (normal.mean == 0 && normal.deviation == 1) return;
  for (double& value : values) value = normal.mean + normal.deviation * value;
}

void fill(const Uniform& uniform, std::span<double> values, RandomStream& stream) {
  stream.uniform(values);
  for (double& value : values) value = uniform.low + (uniform.high - uniform.low) * value;
}

void fill(const Integer& integer, std::span<double> values, RandomStream& stream) {
  stream.integer(values, integer.high - integer.low);
  for (double& value : values) value += static_cast<double>(integer.low);
}

void fill(const Boolean& boolean, std::span<double> values, RandomStream& stream) {
  stream.uniform(values);
  for (double& value : values) value = value < boolean.chance ? 1 : 0;
}

void fill(const Arange& arange, std::span<double> values, RandomStream& /*stream*/) {
  double steps = 0;
  for (double& value : values) value = arange.start + arange.step * steps++;
}

void fill(const Constant& constant, std::span<double> values, RandomStream& /*stream*/) {
  std::ranges::fill(values, constant.value);
}

void fill(const Boxes& boxes, std::span<double> values, RandomStream& stream) {
  for (std::size_t first = 0; first < values.size(); first += 5) {
    const std::span box = values.subspan(first, 5);
    stream.integer(box.first(1), boxes.images);
    stream.uniform(box.last(4));
    const double x = box[1] * boxes.width;
    const double y = box[2] * boxes.height;
    const double half_width = box[3] * boxes.width / 2;
    const double half_height = box[4] * boxes.height / 2;
    box[1] = x - half_width;
    box[2] = y - half_height;
    box[3] = x + half_width;
    box[4] = y + half_height;
  }
}

void fill(const FloatCodes& codes, std::span<double> values, RandomStream& stream) {
  stream.normal(values);
  const double highest = highest_in(codes.dtype);
  for (double& value : values) value = std::clamp(value / 3, -1.0, 1.0) * highest;
}

void fill(const BlockBytes& blocks, std::span<double> values, RandomStream& stream) {
  stream.integer(values, 256);
  if (blocks.avoids_0x80) std::ranges::replace(values, 0x80, 0x81);
  for (std::size_t first = 0; first + blocks.length <= values.size(); first += blocks.length) {
    for (const auto& [place, range] : blocks.scales) {
      const std::span bytes = values.subspan(first + place, 2);
      const double scale = std::lerp(range.low, range.high, (bytes[0] + 256 * bytes[1]) / 65536);
      bytes[0] = bits_of_value(DType::f16, scale) & 255;
      bytes[1] = bits_of_value(DType::f16, scale) >> 8;
    }
  }
}

bool is_ordinary(double value) { return value != 0 && std::isfinite(value); }

void fill(const Like& like, std::span<double> values, RandomStream& stream) {
  stream.uniform(values);
  const std::vector<double>& sorted = *like.sorted_values;
  for (Index i = 0; double& value : values) {
    const double own = like.tensor->at(i++);
    if (!is_ordinary(own)) {
      value = own;
      continue;
    }
    const double place = value * static_cast<double>(sorted.size());
    const auto rank = static_cast<std::size_t>(place);
    const double below = sorted[rank], above = sorted[std::min(rank + 1, sorted.size() - 1)];
    // Whole numbers are labels, counts or the fill of a mask, and nothing lies between those.
    const bool is_whole = below == std::rint(below) || above == std::rint(above);
    value = is_whole ? below : std::lerp(below, above, place - std::floor(place));
  }
}

}  // namespace

Like::Like(SharedTensor example) : tensor(std::move(example)) {
  std::vector<double> values;
  for (Index i = 0; i < tensor->size(); ++i) {
    if (is_ordinary(tensor->at(i))) values.push_back(tensor->at(i));
  }
  std::ranges::sort(values);
  sorted_values = std::make_shared<std::vector<double>>(std::move(values));
}

Distribution usual_distribution(DType dtype) {
  if (dtype == DType::e8m0) return Uniform{0.125, 2};
  if (dtype == DType::e2m1) return FloatCodes{dtype};
  if (is_float(dtype) || dtype == DType::i64 || dtype == DType::boolean) return Normal{};
  return Integer{static_cast<Index>(lowest_in(dtype)), static_cast<Index>(highest_in(dtype)) + 1};
}

bool is_random(const Distribution& distribution) {
  return !std::holds_alternative<Arange>(distribution) &&
         !std::holds_alternative<Constant>(distribution) &&
         !std::holds_alternative<Given>(distribution);
}

SharedTensor draw(const Distribution& distribution, const Shape& shape, RandomStream& stream) {
  return std::visit(
      [&]<class Kind>(const Kind& kind) {
        if constexpr (std::is_same_v<Kind, Given>) {
          return kind.tensor;
        } else {
          Tensor tensor(DType::f64, shape);
          fill(kind, {tensor.view().as<double>(), static_cast<std::size_t>(tensor.size())}, stream);
          return share(std::move(tensor));
        }
      },
      distribution);
}

SharedTensor edited(const SharedTensor& drawn, const ValueEdit& edit) {
  if (!edit) return drawn;
  Tensor tensor(DType::f64, drawn->shape());
  for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, edit(drawn->at(i)));
  return share(std::move(tensor));
}

SharedTensor draw_as(DType dtype, const Distribution& distribution, const Shape& shape,
                     CounterStream& stream, const ValueEdit& edit) {
  const Index piece = light_grain * ThreadTeam::size();  // Even, since values come in pairs.
  const bool depends_on_place =
      std::holds_alternative<Arange>(distribution) || std::holds_alternative<Boxes>(distribution) ||
      std::holds_alternative<BlockBytes>(distribution) ||
      std::holds_alternative<Like>(distribution) || std::holds_alternative<Given>(distribution);
  if (depends_on_place || (dtype == DType::f64 && !edit) || element_count(shape) <= piece)
    return stored_as(edited(draw(distribution, shape, stream), edit), dtype);
  Tensor tensor(dtype, shape);
  for (Index first = 0; first < tensor.size(); first += piece) {
    const Index end = std::min(first + piece, tensor.size());
    convert(edited(draw(distribution, {end - first}, stream), edit)->view(),
            tensor.view().part(first, end));
  }
  return share(std::move(tensor));
}

}  // namespace consistency
