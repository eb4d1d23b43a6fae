#include "libconsistency/eval/definitions.hpp"
#include "ops/quantize/product.hpp"

namespace consistency::ops::quantize {
namespace {

using namespace reference;

template <class N>
struct Quantize {
  NodeArgs<N>& args;
  const Quantization q{args.node, data_ports};
  const Quantizer<N> quantizer{args, q};
  const Writer<N>&codes = args.results[data_ports.codes], &scales = args.results[data_ports.scale],
        &zero_points = args.results[data_ports.zero_point];

  void forward() {
    if (const GgmlType* const ggml = q.format.ggml) {
      return args.slices(
          q.blocks.count(),
          [&](Index block) { return codes.wants_any(block * ggml->bytes, ggml->bytes); },
          [&](Index block) { write_ggml_block(*ggml, block); });
    }
    const auto is_wanted = [&](Index block) {
      bool wants = scales.wants(block) || zero_points.wants(block);
      if (!wants)
        q.blocks.for_each_run(
            block, [&](Index first, Index length) { wants |= codes.wants_any(first, length); });
      return wants;
    };
    args.slices(q.blocks.count(), is_wanted, [&](Index block) { write_block(block); });
  }

  /// The kernel's own, if it shows one that is a number.
  std::optional<N> shown(int port, Index block) const {
    const Tensor* const values = args.shown_results[port];
    if (values == nullptr || !std::isfinite(values->at(block))) return {};
    return args.zero.given(values->at(block));
  }

  void write_block(Index block) {
    const BlockScale<N> truth = quantizer.scale_of(block);
    const auto write = [&](int port, const N& value) {
      if (!args.results[port].wants(block)) return;
      // Any scale serves for zeros, and each library has its own.
      N own = truth.is_all_zero ? shown(port, block).value_or(value) : value;
      // But a zero point must be a code, or no code stands for 0.
      if (port == data_ports.zero_point && (own.value() < q.lowest || own.value() > q.highest))
        own = value;
      args.results[port].set(block, truth.is_undefined ? quantizer.unknown() : own);
    };
    write(data_ports.scale, truth.stored.scale);
    write(data_ports.zero_point, truth.stored.zero_point);

    // The codes follow from the kernel's own scale, whichever way that tipped.
    const Index source =
        is_planted(CodeFault::next_scale, args.zero) ? (block + 1) % q.blocks.count() : block;
    const std::optional<N> scale = shown(data_ports.scale, source);
    const N zero_point = shown(data_ports.zero_point, source).value_or(truth.stored.zero_point);
    BlockScale<N> followed = quantizer.with(scale.value_or(truth.stored.scale), zero_point);
    followed.is_undefined = truth.is_undefined;
    const bool may_be_unrounded =
        scale && !q.format.scales && size_of(args.shown_results[data_ports.scale]->dtype()) == 2;
    const BlockScale<N> unrounded = quantizer.with(truth.stored.scale, zero_point);

    q.blocks.for_each_run(block, [&](Index first, Index length) {
      for (Index i = first; i < first + length; ++i) {
        if (!codes.wants(i)) continue;
        N code = quantizer.code(element_for(i), followed);
        if constexpr (N::tracks_error && !is_screen<N>) {
          if (may_be_unrounded)
            code = N::between(code, quantizer.code(i, unrounded),
                              code.ambiguity_at(code.value(), {"the scale", "its store"}));
        }
        note_loss(i, code, followed.used);
        codes.set(i, code);
      }
    });
  }

  Index element_for(Index i) const {
    return is_planted(CodeFault::swapped_nibbles, args.zero) ? q.nibble_partner(i) : i;
  }

  void note_loss(Index i, const N& code, const Affine<N>& affine) const {
    if (args.loss != nullptr) args.note_loss(args.inputs[0][i].value(), affine.value_of(code));
  }

  /// A byte has parts of several codes. So this packs the kernel's own code wherever that is a
  /// right one, and the true one elsewhere.
  void write_ggml_block(const GgmlType& ggml, Index block) {
    const Tensor* const all_shown = args.shown_results[data_ports.codes];
    GgmlType::Bytes own;
    if (all_shown != nullptr && all_shown->dtype() == DType::u8)
      own = {all_shown->view().template as<std::uint8_t>() + block * ggml.bytes,
             static_cast<std::size_t>(ggml.bytes)};
    const auto own_half = [&](Index place) {
      return own.empty() ? 0 : value_of_bits(DType::f16, GgmlType::half_at(own, place));
    };
    const BlockScale<N> scale = quantizer.scale_of(block, own_half(ggml.d_at));

    bool is_certain = !scale.is_undefined;
    const auto choose = [&](const N& right, double kernels) {
      const auto [low, high] = right.reach();
      is_certain &= low == high || (!own.empty() && std::isfinite(high - low));
      return !own.empty() && low <= kernels && kernels <= high ? kernels
                                                               : static_cast<double>(right.value());
    };
    std::array<std::uint8_t, GgmlType::most_bytes> bytes{};
    const auto put_half = [&](Index place, const N& right) {
      if (place == GgmlType::absent) return;
      const double value = choose(right, own_half(place));
      GgmlType::put_half(bytes, place, bits_of_value(DType::f16, value));
    };
    put_half(ggml.d_at, scale.stored.scale);
    put_half(ggml.m_at, scale.stored.offset);
    for (Index k = 0; k < ggml.length; ++k) {
      const Index i = element_for(block * ggml.length + k);
      const N code = quantizer.code(i, scale);
      note_loss(i, code, scale.stored);
      ggml.put_code(bytes, k, static_cast<int>(choose(code, own.empty() ? 0 : ggml.code(own, k))));
    }
    for (Index i = 0; i < ggml.bytes; ++i)
      codes.set(block * ggml.bytes + i, is_certain ? args.whole(bytes.at(i))
                                        : scale.is_undefined
                                            ? quantizer.unknown()
                                            : args.zero.estimated(bytes.at(i), INFINITY));
  }
};

template <class N>
struct Dequantize {
  NodeArgs<N>& args;

  void forward() {
    const Quantization q(args.node, data_ports);
    const Decoder<N> decoder(args, q);
    args.fill(args.results[0], element_count(q.blocks.shape), [&](Index i) {
      return dequantized(decoder.code(i), decoder.affine(i),
                         [&](const N& value) { return args.stored(value); });
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Quantize>("quantize");
  definitions.add<Dequantize>("dequantize");
  definitions.add<ScaledMatmul>("scaled_matmul");
}

}  // namespace consistency::ops::quantize
