#pragma once

#include <unordered_map>

#include "ops/quantize/quantizer.hpp"

namespace consistency::ops::quantize {

/// One side of a scaled_matmul, as lines of K codes.
template <class N>
class ScaledFactor {
 public:
  ScaledFactor(const reference::NodeArgs<N>& args, const Quantization& q, bool lies_along_rows)
      : args_(args),
        q_(q),
        decoder_(args, q),
        line_stride_(lies_along_rows ? q.blocks.shape.back() : 1),
        stride_(lies_along_rows ? 1 : q.blocks.shape.back()),
        run_length_(q.format.ggml != nullptr ? q.format.ggml->sub_length
                    : lies_along_rows        ? q.blocks.block.back()
                                             : q.blocks.block.front()) {
    if (q.is_written) quantizer_.emplace(args, q);
  }

  /// Its terms are `term(code, affine)`. This must outlive it.
  template <class Term>
  reference::Factor<N> factor(Term term) const {
    return {run_length_, [this, term](Index line, Index run) {
              const Index first = line * line_stride_ + run * run_length_ * stride_;
              const BlockScale<N>* const scale = quantizer_ ? &scale_at(first) : nullptr;
              return
                  [this, term, first, scale,
                   affine = scale != nullptr ? as_read(*scale) : decoder_.affine(first)](Index k) {
                    const Index element = first + k * stride_;
                    return term(scale != nullptr ? code_for(element, *scale, affine)
                                                 : decoder_.code(element),
                                affine);
                  };
            }};
  }

  bool is_shifted() const {
    const GgmlType* const ggml = q_.format.ggml;
    return ggml != nullptr
               ? ggml->kind != GgmlType::Kind::q8
               : args_.inputs[q_.ports.zero_point] || (q_.is_written && q_.is_asymmetric);
  }

  /// Whether what its codes stand for may have more digits than 16 bits hold.
  bool has_long_values() const {
    const reference::Reader<N>& scales = args_.inputs[q_.ports.scale];
    if (q_.format.scales || scales.given == nullptr)
      return q_.format.codes && !q_.format.scales && (q_.is_written || q_.format.ggml != nullptr);
    for (Index i = 0; i < scales.given->size(); ++i) {
      if (binade_of(scales.given->at(i)) != std::abs(scales.given->at(i))) return true;
    }
    return false;
  }

 private:
  const BlockScale<N>& scale_at(Index element) const {
    constexpr std::size_t most_kept = 1 << 14;
    const Index block = q_.blocks.block_of(element);
    if (const auto found = scales_.find(block); found != scales_.end()) return found->second;
    if (scales_.size() >= most_kept) scales_.clear();
    return scales_.emplace(block, quantizer_.value().scale_of(block)).first->second;
  }

  Affine<N> as_read(const BlockScale<N>& scale) const {
    return q_.format.ggml != nullptr ? scale.stored : scale.used;
  }

  N code_for(Index element, const BlockScale<N>& scale, const Affine<N>& affine) const {
    N code = quantizer_.value().code(element, scale);
    if (args_.loss != nullptr)
      args_.note_loss(args_.inputs[q_.ports.codes][element].value(), affine.value_of(code));
    return code;
  }

  const reference::NodeArgs<N>& args_;
  const Quantization& q_;
  Decoder<N> decoder_;
  std::optional<Quantizer<N>> quantizer_;
  Index line_stride_, stride_, run_length_;
  mutable std::unordered_map<Index, BlockScale<N>> scales_;
};

/// The reference of scaled_matmul. Its bound covers a kernel that sums the codes and scales the
/// sums, one that dequantises first, and one that takes the zero points out of the sum.
template <class N>
struct ScaledMatmul {
  reference::NodeArgs<N>& args;
  const Product product{args.node};
  const ScaledFactor<N> a{args, product.a, true}, b{args, product.b, product.is_b_transposed};
  const reference::Reader<N>& bias = args.inputs[bias_port];
  const std::optional<DType> narrow = narrow_type();

  std::optional<DType> narrow_type() const {
    if (!is_float(args.arithmetic.dtype)) return {};
    const std::optional<DType> stated = parse_dtype(args.node.attributes.choice("dequantize_to"));
    return stated                        ? stated
           : args.stores_intermediates() ? std::optional(args.arithmetic.dtype)
                                         : std::nullopt;
  }
  N narrowed(const N& value) const { return narrow ? value.stored_in(*narrow) : value; }

  void forward() {
    if constexpr (reference::is_screen<N>) {
      screen();
    } else {
      track();
    }
  }

  template <class AddMore>
  void contract(const reference::Factor<N>& left, const reference::Factor<N>& right,
                AddMore add_more) {
    args.contract(
        args.results[0], {product.rows, product.columns, product.depth}, left, right,
        [&](Index row, Index column) { return row * product.columns + column; }, add_more);
  }

  /// Exact factors keep it one matrix product. The least that narrowing them loses is a share of
  /// each term, and so is added to the sum.
  void screen() {
    const auto value = [](const N& code, const Affine<N>& affine) {
      const auto scale = affine.scale.value();
      const double unsure =
          0 * (affine.scale.variance() + affine.zero_point.variance() + affine.offset.variance());
      return N(affine.value_of(code), code.variance() * scale * scale + unsure);
    };
    const int roundings = narrow && is_narrower(*narrow, DType::f32)
                              ? int{a.has_long_values()} + int{b.has_long_values()}
                              : 0;
    if (roundings == 0 && !bias)
      return contract(a.factor(value), b.factor(value), reference::NothingMore());
    const double share = roundings * reference::store_variance(
                                         format_of(narrow.value_or(DType::f64)).unit_roundoff());
    contract(a.factor(value), b.factor(value),
             [&](Index /*row*/, Index column, reference::Sum<N>& sum) {
               sum += N(0, share * sum.magnitude() * sum.magnitude());
               if (bias) sum += bias[column];
             });
  }

  void track() {
    // Tensor cores align codes, and not what those stand for.
    const reference::Truncation cores = args.truncation.value_or(reference::Truncation());
    if (args.truncation) args.truncation->least_normal_factor = 0;
    const auto value_in = [&](const Quantization& q) {
      const double least_normal = q.format.codes && is_float(*q.format.codes)
                                      ? format_of(*q.format.codes).smallest_normal()
                                      : 0;
      return [this, least_normal, misaligned = cores.misalignment(least_normal)](
                 const N& code, const Affine<N>& affine) {
        const bool is_subnormal =
            N::tracks_error && code.value() != 0 && std::abs(code.value()) < least_normal;
        return narrowed(dequantized(is_subnormal ? code.off_by(misaligned) : code, affine,
                                    [this](const N& x) { return narrowed(x); }));
      };
    };
    const reference::Factor<N> left = a.factor(value_in(product.a)),
                               right = b.factor(value_in(product.b));
    contract(left, right, [&](Index row, Index column, reference::Sum<N>& sum) {
      if constexpr (N::tracks_error) {
        if (a.is_shifted() || b.is_shifted()) sum += error_of_folding(row, column, sum.total());
        if (bias) sum += error_of_storing(without_error(sum.total()));
      }
      if (bias) sum += bias[column];
    });
  }

  N error_of_storing(const N& total) const {
    return std::isfinite(total.value()) ? error_of(args.stored(total)) : args.zero;
  }

  /// Without their zero points the terms are larger, and a second sum then cancels most of the
  /// first.
  N error_of_folding(Index row, Index column, const N& total) const {
    const auto unshifted = [](const N& code, const Affine<N>& affine) {
      return code.exactly(code.value() * affine.scale.value());
    };
    const auto exact = [](const N& code, const Affine<N>& affine) {
      return code.exactly(affine.value_of(code));
    };
    const auto line_of = [&](const ScaledFactor<N>& side, const auto& term, Index line) {
      std::vector<N> terms(product.depth);
      side.factor(term).fill(line, 0, terms);
      return terms;
    };
    const std::vector<N> raw_a = line_of(a, unshifted, row), raw_b = line_of(b, unshifted, column),
                         true_a = line_of(a, exact, row), true_b = line_of(b, exact, column);
    reference::Sum<N> codes = args.sum_of_products(), correction = args.sum();
    for (Index k = 0; k < product.depth; ++k) {
      codes += raw_a[k] * raw_b[k];
      correction += inexact(args.exactly(raw_a[k].value() * raw_b[k].value() -
                                         true_a[k].value() * true_b[k].value()));
    }
    if (!std::isfinite(total.value())) return args.zero;
    return error_of_storing(codes.total()) + error_of_storing(correction.total());
  }
};

}  // namespace consistency::ops::quantize
