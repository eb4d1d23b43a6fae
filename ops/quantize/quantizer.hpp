#pragma once

#include "ops/quantize/decoder.hpp"

namespace consistency::ops::quantize {

/// The scale of one block of real numbers.
template <class N>
struct BlockScale {
  Affine<N> stored;  ///< What the codes will be read with.
  Affine<N> used;    ///< What they are made with, which may be before those were rounded.
  bool is_all_zero = false;
  /// Formats and libraries differ on what is not finite.
  bool is_undefined = false;
};

/// Turns one real operand of a node into codes, for its reference.
template <class N>
class Quantizer {
 public:
  using Fault = reference::CodeFault;

  Quantizer(const reference::NodeArgs<N>& args, const Quantization& q)
      : args_(args),
        q_(q),
        ggml_(q.format.ggml),
        data_(args.inputs[q.ports.codes]),
        grid_{q.lowest, q.highest, reference::CodeGrid::of(q.format.codes.value()).format} {}

  /// Where a block's largest size comes with both signs, ggml's symmetric types take the first.
  /// `sign` says which a kernel took, if that is known.
  BlockScale<N> scale_of(Index block, double sign = 0) const {
    if (planted(Fault::next_scale)) block = (block + 1) % q_.blocks.count();
    if (!q_.computes_scales) {
      const auto& zero_points = args_.inputs[q_.ports.zero_point];
      return with(args_.inputs[q_.ports.scale][block],
                  zero_points ? zero_points[block] : args_.zero);
    }
    const Range range = range_of(block);
    BlockScale<N> scale = ggml_ != nullptr   ? ggml_scale(range, sign)
                          : q_.is_asymmetric ? asymmetric_scale(range)
                                             : symmetric_scale(range);
    scale.is_all_zero = range.low.value() == 0 && range.high.value() == 0 && range.low.is_exact() &&
                        range.high.is_exact();
    scale.is_undefined = !range.is_finite;
    return scale;
  }

  /// For a scale that is as a tensor holds it.
  BlockScale<N> with(const N& scale, const N& zero_point) const {
    const auto& global = args_.inputs[q_.ports.global_scale];
    const Affine<N> affine{global ? scale * global[0] : scale, zero_point, args_.zero};
    return {{scale, zero_point, args_.zero}, affine};
  }

  N code(Index element, const BlockScale<N>& scale) const {
    const auto& [step, zero_point, offset] = scale.used;
    const N x = data_[element];
    if (scale.is_undefined || (std::isnan(x.value()) && !is_fp8(q_.format.codes.value())))
      return unknown();
    if (std::isnan(x.value())) return x;
    if (planted(Fault::zero_by_zero) && step.value() == 0)
      return args_.exactly(is_fp8(q_.format.codes.value()) ? NAN : grid_.lowest);

    const reference::BranchSite site{"the scaled value", "the middle between two codes",
                                     q_.ports.codes, element};
    const N shift = planted(Fault::zero_point_ignored) ? args_.zero : zero_point;
    if (x.value() == offset.value() && x.is_exact() && offset.is_exact())
      return nearest_code(shift, grid_, site);
    if (std::isinf(x.value()) && x.is_exact() && step.value() > 0)
      return args_.exactly(grid_.nearest(static_cast<double>(x.value())));
    if constexpr (N::tracks_error) {
      // The reciprocal of such a scale overflows, and every code stands for next to nothing.
      if (std::abs(step.value()) < format_of(DType::f32).smallest_normal()) return any_code(site);
    }
    if (step.value() == 0) return nearest_code(shift, grid_, site);
    // Kernels divide or multiply, and take ties to even or away from zero.
    const N scaled = inexact((x - offset) / step);
    return nearest_code(shift.value() == 0 ? scaled + shift : inexact(scaled + shift), grid_, site);
  }

  N unknown() const { return args_.zero.estimated(0, INFINITY); }

 private:
  struct Range {
    N low, high;
    bool is_finite, is_low_first;
  };

  static constexpr reference::BranchSite scale_site{"the scale",
                                                    "the middle between two of its values"};

  bool planted(Fault fault) const { return is_planted(fault, args_.zero); }

  N any_code(const reference::BranchSite& site) const {
    const reference::AmbiguityId ambiguity = args_.zero.ambiguity_at(0, site);
    return N::between(N::between(args_.zero, args_.exactly(grid_.lowest), ambiguity),
                      args_.exactly(grid_.highest), ambiguity);
  }

  /// The larger of two. Near a tie it is as good as either.
  static N larger(const N& a, const N& b) {
    if constexpr (reference::is_screen<N>) {
      if (a.variance() + b.variance() < INFINITY) return a.value() < b.value() ? b : a;
    }
    return at_least(a, b, {"one value", "the block's largest"});
  }

  Range range_of(Index block) const {
    std::optional<N> negated_low, high;
    Index lowest_at = 0, highest_at = 0;
    bool is_finite = true;
    const auto raise = [](std::optional<N>& most, Index& place, const N& x, Index i) {
      if (!most || x.value() > most->value()) place = i;
      most = most ? larger(*most, x) : x;
    };
    q_.blocks.for_each_run(block, [&](Index first, Index length) {
      for (Index i = first; i < first + length; ++i) {
        const N x = data_[i];
        is_finite &= std::isfinite(x.value());
        raise(high, highest_at, x, i);
        raise(negated_low, lowest_at, -x, i);
      }
    });
    const N top = high.value_or(args_.zero);
    if (planted(Fault::wrong_maximum)) return {args_.zero, top, is_finite, false};
    return {-negated_low.value_or(args_.zero), top, is_finite, lowest_at < highest_at};
  }

  N at_least_the_floor(const N& scale) const {
    return q_.min_scale > 0 ? larger(scale, args_.constant(q_.min_scale)) : scale;
  }

  BlockScale<N> symmetric_scale(const Range& range) const {
    const N largest = larger(range.high, -range.low);
    if (q_.format.scales == DType::e8m0) return with(power_of_two_for(largest), args_.zero);
    const auto& global = args_.inputs[q_.ports.global_scale];
    const N step = inexact(largest / args_.constant(q_.limit));
    const N scale = at_least_the_floor(global ? inexact(step / global[0]) : step);
    if (!q_.format.scales) return with(scale, args_.zero);
    const auto nearest =
        std::bind_front(&reference::CodeGrid::nearest, reference::CodeGrid::of(*q_.format.scales));
    return with(stepped(scale, nearest, scale_site), args_.zero);
  }

  /// By default the OCP's: the largest size lands in the codes' top binade, and may saturate there.
  N power_of_two_for(const N& largest) const {
    const FloatFormat& codes = grid_.format.value();
    const auto in_range = [&](double power) {
      return std::clamp(std::max(power, binade_of(q_.min_scale)), 0x1p-127, 0x1p127);
    };
    const auto up = [&](double step) {
      return in_range(binade_of(step) * (binade_of(step) < step ? 2 : 1));
    };
    if (q_.scale_rounding == "ceil")
      return stepped(inexact(largest / args_.constant(q_.limit)), up, scale_site);
    const double half_step = q_.scale_rounding == "even" ? codes.unit_roundoff() : 0;
    const auto down = [&](double size) {
      return in_range(binade_of(size + binade_of(size) * half_step) /
                      power_of_two(codes.max_exponent));
    };
    return stepped(largest, down, scale_site, logarithm_slack);
  }

  /// As ONNX defines it, with zero in the range.
  BlockScale<N> asymmetric_scale(const Range& range) const {
    const N below = larger(-range.low, args_.zero), above = larger(range.high, args_.zero);
    const N scale =
        at_least_the_floor(inexact((above + below) / args_.constant(q_.highest - q_.lowest)));
    const N lowest = args_.exactly(q_.lowest);
    if (scale.value() == 0) return with(scale, lowest);
    const auto nearest = std::bind_front(&reference::CodeGrid::nearest, grid_);
    return with(scale, stepped(inexact(lowest + inexact(below / scale)), nearest,
                               {"the zero point", "a half"}));
  }

  BlockScale<N> ggml_scale(const Range& range, double sign) const {
    const bool has_minimum = ggml_->m_at != GgmlType::absent;
    const N step = has_minimum        ? (range.high - range.low) / ggml_->highest_code()
                   : ggml_->zero == 0 ? larger(range.high, -range.low) / ggml_->highest_code()
                                      : signed_extreme(range, sign) / -ggml_->zero;
    const Affine<N> used{ggml_->zero == 0 ? inexact(step) : step, args_.whole(ggml_->zero),
                         has_minimum ? range.low : args_.zero};
    const auto in_f16 = [](const N& value) {
      return stepped(
          value, [](double x) { return format_of(DType::f16).round(x); }, scale_site);
    };
    return {{in_f16(used.scale), used.zero_point, in_f16(used.offset)}, used};
  }

  N signed_extreme(const Range& range, double sign) const {
    const N size_below = -range.low;
    const bool ties = size_below.reach().first <= range.high.reach().second &&
                      range.high.reach().first <= size_below.reach().second;
    if (ties && sign != 0) return sign > 0 ? range.low : range.high;
    if (size_below.value() == range.high.value() && range.high.is_exact())
      return range.is_low_first ? range.low : range.high;
    return is_less(range.high, size_below, {"the largest value", "the size of the lowest"})
        .pick(range.low, range.high);
  }

  /// log2f of a value just under a power of two can round up to the whole number.
  static constexpr double logarithm_slack = 0x1p-18;

  const reference::NodeArgs<N>& args_;
  const Quantization& q_;
  const GgmlType* ggml_;
  const reference::Reader<N>& data_;
  reference::CodeGrid grid_;
};

}  // namespace consistency::ops::quantize
