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
      : zero_(zero),
        scale_(zero.constant(scale)),
        true_scale_(scale),
        is_scale_exact_(reference::Divide::is_exact(1, scale, 1 / scale)),
        stores_(args.stores_intermediates()),
        stores_scores_(stores_ && is_narrower(args.arithmetic.dtype, args.arithmetic.accumulate) &&
                       args.allows(Freedom::stored_scores)) {
    if constexpr (reference::is_screen<N>) {
      storage_ = format_of(args.arithmetic.dtype);
    } else {
      storage_ = args.arithmetic.dtype;
    }
  }

  const N& scale() const { return scale_; }
  N stored(const N& number) const { return stores_ ? number.stored_in(storage_) : number; }

  /// A value that plain attention stores, and flash attention does not. It may lose digits that
  /// way, but an overflow is still a bug.
  N stored_score(const N& number) const {
    return stores_scores_ && std::isfinite(number.value()) ? number.before_store(storage_) : number;
  }

  /// From the products of a query and a key.
  N similarity(const reference::Sum<N>& products) const {
    const N scaled = stored_score(products.total()) * scale_;
    if (!stores_scores_) return scaled;
    // The query and the key may each be scaled and stored first, which rounds every product twice.
    const N size = zero_.exactly(std::numbers::sqrt2 * products.magnitude() * true_scale_);
    const N of_factors = std::isfinite(size.value()) ? stored_score(size) - size : zero_;
    return (is_scale_exact_ ? scaled : stored_score(scaled)) + of_factors;
  }

  /// `products` are those of the output's gradient and a value. `average` is the weighted average
  /// of their totals along the row.
  N score_gradient(const N& probability, const reference::Sum<N>& products,
                   const N& average) const {
    return stored(stored_score(probability) * (stored_score(products.total()) - average));
  }

 private:
  N zero_, scale_;
  double true_scale_;
  bool is_scale_exact_, stores_, stores_scores_;
  std::conditional_t<reference::is_screen<N>, FloatFormat, DType> storage_;
};

/// What the backward pass needs of a row.
template <class N>
struct Summary {
  N log_sum;  ///< Infinite where nothing may be attended to.
  N average;  ///< The weighted average of the probabilities' gradients.
};

}  // namespace consistency::ops::attention
