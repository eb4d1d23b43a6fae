#pragma once

#include <optional>
#include <span>

#include "libconsistency/graph/arithmetic.hpp"
#include "libconsistency/numbers/error_model.hpp"

namespace consistency::reference {

/// What a sum of products may lose in the worst of the tensor cores that take its operands. An
/// Evaluation makes one for each step that could run on them, and the step's sums point to it.
///
/// Each term is cut towards zero at the spacing of the partial sum, and so is each block's sum.
/// That gives a random error, and a bias where the terms or the partial sums keep one sign.
struct Truncation {
  double term_step = 0;   ///< The spacing that terms are cut to, over the partial sum.
  double block_step = 0;  ///< What a block's sum loses beyond that, over the partial sum.
  double block = 1;       ///< The terms for each such loss.
  double run = INFINITY;  ///< The terms after which the sum moves to an ordinary f32 one.
  double least_normal_factor = 0;

  /// None where no tensor core takes factors of these types under this arithmetic.
  static std::optional<Truncation> of(std::span<const DType> factors, const Arithmetic& arithmetic);

  /// The size of a partial sum of `count` terms, on average over their orders.
  template <class Real>
  Real typical_partial(Real count, Real total, Real squares) const {
    const Real share = count > run ? run / count : 1;
    // One run's total is its share of the whole, and a random part.
    const Real run_total_squared = share * (share * total * total + (1 - share) * squares);
    return std::sqrt(run_total_squared * (Real{1} / 3) + squares * share / 2);
  }

  /// `count` terms are not zero, of `length` in all.
  template <class Real>
  Real variance(Real count, Real length, Real total, Real squares) const {
    if (!(squares > 0)) return 0;
    const Real partial = typical_partial(count, total, squares);
    const Real surplus_of_one_sign = std::abs(total) * std::sqrt(count / squares);
    const Real blocks = std::min<Real>(count, length * (1 / block));
    const Real bias = partial * (term_step * surplus_of_one_sign + block_step * blocks);
    return count * rounding_variance(term_step * partial) + bias_variance(bias);
  }

  /// The same from the terms themselves, which covers sorted and lopsided ones.
  long double variance_in_order(std::span<const long double> terms, long double typical) const;

  /// A product with a subnormal factor is aligned as if that were normal, and so cuts its whole
  /// block more coarsely.
  template <class Real>
  Real misalignment_variance(Real a, Real b) const {
    const auto [smaller, larger] = std::minmax({std::abs(a), std::abs(b)});
    if (smaller == 0 || !(smaller < least_normal_factor)) return 0;
    return bias_variance(misalignment(least_normal_factor) *
                         std::max<Real>(larger, least_normal_factor));
  }
  /// The same as an error of the subnormal factor.
  double misalignment(double least_normal) const {
    constexpr int largest_block = 32;
    return largest_block * term_step * least_normal;
  }
};

}  // namespace consistency::reference
