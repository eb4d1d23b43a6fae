#pragma once

#include "libconsistency/eval/node_args.hpp"
#include "ops/attention/op.hpp"

namespace consistency::ops::attention {

/// What the reference does with one score. It follows flash attention: the probabilities and the
/// scores' gradients are rounded to the storage type before each product. It is a plain value, so
/// that the screen's loops over it can be vector code.
template <class N>
class Formula {
 public:
  /// `args` may be for another number type.
  template <class Args>
  Formula(const Args& args, const N& zero, double scale)
      : zero_(zero), scale_(zero.constant(scale)), true_scale_(scale) {
    if (!args.stores_intermediates()) return;
    if constexpr (reference::is_screen<N>) {
      of_weights_ = Storage(format_of(args.arithmetic.dtype));
    } else {
      of_weights_ = args.arithmetic.dtype;
    }
    if (!is_narrower(args.arithmetic.dtype, args.arithmetic.accumulate) ||
        !args.allows(Freedom::stored_scores))
      return;
    of_scores_ = of_weights_;
    if (!reference::Divide::is_exact(1, scale, 1 / scale)) of_scaled_scores_ = of_weights_;
  }

  const N& scale() const { return scale_; }
  N stored(const N& number) const {
    if constexpr (reference::is_screen<N>) {
      return number.stored_in(of_weights_);
    } else {
      return of_weights_ ? number.stored_in(*of_weights_) : number;
    }
  }
  N stored_score(const N& number) const { return before(of_scores_, number); }

  /// From the total of the products of a query and a key, and the root of their summed squares.
  N similarity(const N& total, double magnitude) const {
    const N scaled = stored_score(total) * scale_;
    if constexpr (!reference::is_screen<N>) {
      if (!of_scores_) return scaled;
    }
    // The query and the key may each be scaled and stored first, which rounds every product twice.
    const N size = zero_.exactly(std::numbers::sqrt2 * magnitude * true_scale_);
    const bool has_size = reference::is_screen<N> || std::isfinite(size.value());
    return before(of_scaled_scores_, scaled) + (has_size ? stored_score(size) - size : zero_);
  }

  /// `own` is the probability's gradient, and `average` the weighted average of the row's.
  N score_gradient(const N& probability, const N& own, const N& average) const {
    return stored(stored_score(probability) * (stored_score(own) - average));
  }

  /// Zero, with what a query's gradient gains because all its terms share the error of `average`.
  /// That matters where the keys have a mean. `total` and `squares` are of probability times key.
  N shared_error(const N& average, double total, double squares) const {
    const double cross_terms = std::max(total * total - squares, 0.0) * true_scale_ * true_scale_;
    return zero_.widened_by(static_cast<double>(average.variance()) * cross_terms);
  }

 private:
  using Storage =
      std::conditional_t<reference::is_screen<N>, reference::Store, std::optional<DType>>;

  /// A value that plain attention stores, and flash attention does not. It may lose digits that
  /// way, but an overflow is still a bug.
  static N before(const Storage& storage, const N& number) {
    if constexpr (reference::is_screen<N>) {
      return number.before_store(storage);
    } else {
      return storage && std::isfinite(number.value()) ? number.before_store(*storage) : number;
    }
  }

  N zero_, scale_;
  double true_scale_;
  Storage of_weights_, of_scores_, of_scaled_scores_;
};

/// What the backward pass needs of a row.
template <class N>
struct Summary {
  N log_sum;  ///< Infinite where nothing may be attended to.
  N average;  ///< The weighted average of the probabilities' gradients.
};

}  // namespace consistency::ops::attention
