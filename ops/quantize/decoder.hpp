#pragma once

#include "libconsistency/eval/node_args.hpp"
#include "libconsistency/numbers/codes.hpp"
#include "ops/quantize/quantization.hpp"

namespace consistency::ops::quantize {

/// What the codes of one block stand for: `(code - zero_point) * scale + offset`.
template <class N>
struct Affine {
  N scale, zero_point, offset;

  bool is_shifted() const { return zero_point.value() != 0 || offset.value() != 0; }
  /// Without any rounding or error.
  auto value_of(const N& code) const {
    return (code.value() - zero_point.value()) * scale.value() + offset.value();
  }
};

/// Reads one quantised operand of a node, for its reference.
template <class N>
class Decoder {
 public:
  using Fault = reference::CodeFault;

  Decoder(const reference::NodeArgs<N>& args, const Quantization& q)
      : args_(args), q_(q), ggml_(q.format.ggml), codes_(args.inputs[q.ports.codes]) {
    if (codes_.given == nullptr || !is_code(codes_.given->dtype())) return;
    bytes_ = codes_.given->view().template as<std::uint8_t>();
    for (unsigned byte = 0; byte < values_.size(); ++byte)
      values_.at(byte) = static_cast<float>(value_of_bits(codes_.given->dtype(), byte));
  }

  N code(Index element) const {
    if (is_planted(Fault::swapped_nibbles, args_.zero)) element = q_.nibble_partner(element);
    if (ggml_ != nullptr)
      return from_block(element, [&](GgmlType::Bytes block, Index k) {
        return args_.whole(ggml_->code(block, k));
      });
    return bytes_ != nullptr ? args_.exactly(values_[bytes_[element]]) : codes_[element];
  }

  /// Of the block that has this element.
  Affine<N> affine(Index element) const {
    const bool takes_next = is_planted(Fault::next_scale, args_.zero);
    const bool lacks_zero = is_planted(Fault::zero_point_ignored, args_.zero);
    if (ggml_ != nullptr) {
      const Index scaled =
          takes_next ? (element + ggml_->sub_length) % element_count(q_.blocks.shape) : element;
      return {half_times(scaled, ggml_->d_at, &GgmlType::sub_scale),
              args_.whole(lacks_zero ? 0 : ggml_->zero),
              ggml_->m_at == GgmlType::absent || lacks_zero
                  ? args_.zero
                  : half_times(element, ggml_->m_at, &GgmlType::sub_offset)};
    }
    const auto& [scales, zero_points, global] =
        std::tie(args_.inputs[q_.ports.scale], args_.inputs[q_.ports.zero_point],
                 args_.inputs[q_.ports.global_scale]);
    const Index block = q_.blocks.block_of(element);
    const N scale =
        scales ? scales[takes_next ? (block + 1) % q_.blocks.count() : block] : args_.whole(1);
    return {global ? scale * global[0] : scale,
            zero_points && !lacks_zero ? zero_points[block] : args_.zero, args_.zero};
  }

 private:
  N half_times(Index element, Index place,
               int (GgmlType::*multiple)(GgmlType::Bytes, Index) const) const {
    return from_block(element, [&](GgmlType::Bytes block, Index k) {
      return args_.zero.given(value_of_bits(DType::f16, GgmlType::half_at(block, place))) *
             (ggml_->*multiple)(block, k);
    });
  }

  /// A block that an earlier node computed says nothing if rounding could change one of its bytes.
  template <class Read>
  N from_block(Index element, const Read& read) const {
    const Index first = element / ggml_->length * ggml_->bytes, k = element % ggml_->length;
    if (bytes_ != nullptr) return read({bytes_ + first, static_cast<std::size_t>(ggml_->bytes)}, k);
    std::array<std::uint8_t, GgmlType::most_bytes> block{};
    bool is_certain = true;
    for (Index i = 0; i < ggml_->bytes; ++i) {
      const N byte = codes_[first + i];
      is_certain &= byte.is_exact();
      block.at(i) = static_cast<std::uint8_t>(byte.value());
    }
    const N number = read(block, k);
    return is_certain ? number : number.estimated(static_cast<double>(number.value()), INFINITY);
  }

  const reference::NodeArgs<N>& args_;
  const Quantization& q_;
  const GgmlType* ggml_;
  const reference::Reader<N>& codes_;
  const std::uint8_t* bytes_ = nullptr;
  std::array<float, 256> values_{};
};

/// What a code stands for. `narrowed` rounds as a kernel may: the scale, and where the zero point
/// is folded out, each of the two products.
template <class N, class Narrowed>
N dequantized(const N& code, const Affine<N>& affine, const Narrowed& narrowed) {
  const N scale = narrowed(affine.scale);
  const N value = (code - affine.zero_point) * scale;
  if (!affine.is_shifted() || !std::isfinite(value.value())) return value + affine.offset;
  const auto error_in_product_with = [&](const N& factor) {
    return error_of(narrowed(without_error(factor) * without_error(scale)));
  };
  return value + narrowed(affine.offset) + error_in_product_with(code) +
         error_in_product_with(affine.zero_point);
}

}  // namespace consistency::ops::quantize
