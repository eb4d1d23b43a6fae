#include "libconsistency/numbers/tracked.hpp"

#include <algorithm>
#include <limits>

namespace consistency::reference {
namespace {

template <class Real>
constexpr Real infinity = std::numeric_limits<Real>::infinity();

/// Whether the function can leave the range of its values at `low` and `high`, between them.
template <class Function, class Real>
bool is_erratic(Real low, Real high, bool has_alternatives, Real exponent, Real exponent_margin) {
  if (Function::is_periodic) return has_alternatives || high - low > 2;
  if (!std::is_same_v<Function, Power>) return false;
  // A negative base has a power only where the exponent is whole.
  const bool may_be_whole =
      exponent_margin > 0 && std::abs(exponent - std::rint(exponent)) <= exponent_margin;
  return low < 0 && (may_be_whole || (high > 0 && (has_alternatives || exponent < 0)));
}

}  // namespace

template <class Real, bool Detailed>
Real Tracked<Real, Detailed>::sigma() const {
  if constexpr (Detailed) return std::max<Real>(std::sqrt(variance_), detail_.mean_square_root());
  return std::sqrt(variance_);
}

template <class Real, bool Detailed>
Estimate Tracked<Real, Detailed>::estimate() const {
  Estimate estimate{
      static_cast<double>(value_),
      0,
      static_cast<double>(sigma()),
      {static_cast<double>(alternatives_.low), static_cast<double>(alternatives_.high),
       alternatives_.ambiguity, alternatives_.gap}};
  if constexpr (!std::is_same_v<Real, double>) {
    constexpr double largest = std::numeric_limits<double>::max();
    if (std::isfinite(estimate.value))
      estimate.residual = static_cast<double>(value_ - estimate.value);
    if (variance_ > 0)
      estimate.sigma =
          std::clamp(estimate.sigma, std::numeric_limits<double>::denorm_min(), largest);
    // Just past f64's range, a correct kernel may still have landed inside it.
    if (std::isinf(estimate.value) && std::abs(value_) - sigmas_allowed * sigma() < largest) {
      estimate.value = std::copysign(largest, estimate.value);
      (value_ > 0 ? estimate.alternatives.low : estimate.alternatives.high) = estimate.value;
    }
  }
  return estimate;
}

template <class Real, bool Detailed>
Real Tracked<Real, Detailed>::largest_finite() const {
  const auto finite = [](Real x) { return std::isfinite(x) ? std::abs(x) : 0; };
  return alternatives_
             ? std::max({finite(value_), finite(alternatives_.low), finite(alternatives_.high)})
             : finite(value_);
}

// Rounding

template <class Real, bool Detailed>
void Tracked<Real, Detailed>::add_error(Real variance, bool from_underflow) {
  if constexpr (Detailed) {
    const auto size = static_cast<double>(std::sqrt(variance));
    if (const std::optional<std::uint64_t> place = tracker_->next_repeated_rounding()) {
      detail_.add_signed(*place, size);
    } else {
      detail_.add_rounding(static_cast<double>(value_), size);
    }
    if (variance > variance_) detail_.origin = {.from_underflow = from_underflow};
  }
  variance_ += variance;
}

template <class Real, bool Detailed>
void Tracked<Real, Detailed>::round_on_entry() {
  if (std::isnan(value_)) return;
  const Tracker& tracker = *tracker_;
  add_error(tracker_->rounding_variance_at(value_), std::abs(value_) < tracker.smallest_normal);
  allow_overflow(tracker.largest);
}

/// Every flush is towards zero, so their errors add up over the terms of a sum.
template <class Real, bool Detailed>
void Tracked<Real, Detailed>::allow_flush() {
  const Real least_normal = tracker_->least_unflushed;
  if (value_ == 0 || !(std::abs(value_) < 2 * least_normal)) return;
  add_error(value_ * value_, true);
  if constexpr (Detailed) detail_.add_drift(static_cast<double>(value_) / sigmas_allowed);
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::rounded_in(const FloatFormat& format, bool is_stochastic) const
    -> Tracked {
  if (!alternatives_ && !std::isfinite(value_)) return *this;
  const auto is_held = [&](Real value) { return format.round(value) == value; };
  if (is_exact() && is_held(value_)) return *this;
  // A code that may have tipped is a code all the same.
  if (variance_ == 0 && format.digits < 8 && is_held(value_) && is_held(lowest()) &&
      is_held(highest()))
    return *this;
  const auto magnitude = static_cast<double>(largest_finite());
  const Real spacing = format.ulp(magnitude);
  Tracked rounded = *this;
  rounded.add_error((is_stochastic ? 2 : 1) * store_variance(spacing),
                    magnitude < format.smallest_normal());
  rounded.allow_overflow(format.largest());
  if (!format.has_infinity && !std::isfinite(rounded.highest() - rounded.lowest()))
    return undecidable(rounded.alternatives_.ambiguity);
  return rounded;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::stored_in(DType dtype) const -> Tracked {
  if (dtype == tracker_->arithmetic.accumulate || dtype == DType::f64) return *this;
  return rounded_in(format_of(dtype), tracker_->arithmetic.rounds_stochastically_to(dtype));
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::before_store(DType dtype) const -> Tracked {
  if (std::isinf(value_)) return undecidable(raise(Ambiguity::Kind::overflow));
  Tracked original = *this;
  const Real spacing = format_of(dtype).ulp(value_);
  if (!std::isnan(value_)) original.add_error(store_variance(spacing), false);
  return original;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::as_tf32() const -> Tracked {
  Tracked rounded = rounded_in(tf32_format);
  if constexpr (Detailed) {
    // Tensor cores truncate what is not rounded for them, which moves every operand the same way.
    const auto step = static_cast<double>(std::copysign(tf32_format.ulp(value_), value_));
    if (rounded.variance_ > variance_) rounded.detail_.add_drift(step / sigmas_allowed);
  }
  return rounded;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::spaced_towards(const Tracked& last, Index count, Index i) const
    -> Tracked {
  const Spaced at(value_, last.value_, count, i);
  Tracked number = exactly(at.value);
  number.add_error(
      Spaced<Real>::variance(variance_, last.variance_, tracker_->rounding_variance_at(at.extent)),
      false);
  if constexpr (Detailed)
    number.detail_.origin.add_up(0, static_cast<double>(at.extent), static_cast<double>(at.value));
  return number;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::estimated(double value, double sigma) const -> Tracked {
  Tracked number = exactly(value);
  if (!std::isfinite(sigma)) return number.undecidable(number.raise(Ambiguity::Kind::singular));
  number.add_error(static_cast<Real>(sigma) * sigma, false);
  number.allow_overflow(tracker_->largest);
  return number;
}

// Arithmetic

/// Takes on the operands' errors, and this operation's own rounding.
template <class Real, bool Detailed>
template <class Operator>
void Tracked<Real, Detailed>::err_with(const Tracked& a, const Tracked& b,
                                       const Linearised<Real>& at) {
  variance_ = at.variance(a.variance_, b.variance_);
  if constexpr (Detailed) {
    if (a.variance_ > 0) detail_.add_scaled(static_cast<double>(at.along_a), a.detail_);
    if (b.variance_ > 0) detail_.add_scaled(static_cast<double>(at.along_b), b.detail_);
    const Tracked& leading = at.variance(a.variance_, 0) >= at.variance(0, b.variance_) ? a : b;
    detail_.origin = leading.detail_.origin;
    if constexpr (std::is_same_v<Operator, Add>) {
      detail_.origin.add_up(static_cast<double>(std::abs(leading.value_)),
                            static_cast<double>(std::abs(a.value_) + std::abs(b.value_)),
                            static_cast<double>(value_));
    }
  }
  const Tracker& tracker = *tracker_;
  const auto nearest = static_cast<double>(value_);
  const bool exact =
      variance_ == 0 && nearest == value_ && holds(tracker.arithmetic.accumulate, nearest) &&
      Operator::is_exact(static_cast<double>(a.value_), static_cast<double>(b.value_), nearest);
  if (!exact && value_ != 0)
    add_error(Operator::roundings * tracker_->rounding_variance_at(value_),
              std::abs(value_) < tracker.smallest_normal);
  if (tracker.arithmetic.flush_subnormals) allow_flush();
  // A small factor shrinks an underflow's error only if it comes last, and it may come first.
  if constexpr (std::is_same_v<Operator, Multiply>) {
    for (const Tracked* operand : {&a, &b}) {
      if (value_ != 0 && std::abs(operand->value_) < tracker.smallest_normal &&
          operand->variance_ > variance_)
        add_error(operand->variance_ - variance_, operand->sigma() < tracker.smallest_normal / 16);
    }
  }
}

template <class Real, bool Detailed>
template <class Operator>
auto Tracked<Real, Detailed>::combine(const Tracked& a, const Tracked& b) -> Tracked {
  const double largest = a.tracker_->largest;
  const Linearised<Real> at = Operator::at(a.value_, b.value_);
  Tracked result = a.exactly(at.value);
  if (std::isfinite(at.value)) result.template err_with<Operator>(a, b, at);

  // A kernel may multiply and add such operands in another order, and overflow where this does not.
  if constexpr (std::is_same_v<Operator, Multiply>) {
    for (const Tracked* operand : {&a, &b}) {
      const Real size = std::abs(operand->value_);
      if (size > largest / factor_headroom && std::isfinite(size))
        return result.undecidable(operand->raise(Ambiguity::Kind::overflow));
    }
  }
  if (a.alternatives_ || b.alternatives_) result.template take_alternatives_of<Operator>(a, b);
  if (result.alternatives_ || std::abs(at.value) > largest / 2) result.allow_overflow(largest);
  return result;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::negated() const -> Tracked {
  Tracked negative = with_error_scaled(-1);
  negative.value_ = -value_;
  negative.alternatives_.low = -alternatives_.high;
  negative.alternatives_.high = -alternatives_.low;
  return negative;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::with_error_scaled(Real factor) const -> Tracked {
  Tracked scaled = *this;
  scaled.variance_ *= factor * factor;
  if constexpr (Detailed) {
    for (double& sample : scaled.detail_.samples) sample *= static_cast<double>(factor);
  }
  return scaled;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::plus(const Tracked& b) const -> Tracked {
  if (Add::is_neutral(b.value_) && b.is_exact()) return *this;
  if (Add::is_neutral(value_) && is_exact()) return b;
  return combine<Add>(*this, b);
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::times(const Tracked& b) const -> Tracked {
  if (Multiply::is_neutral(b.value_) && b.is_exact()) return b.value_ > 0 ? *this : negated();
  if (Multiply::is_neutral(value_) && is_exact()) return value_ > 0 ? b : b.negated();
  Tracked result = combine<Multiply>(*this, b);
  if (std::isfinite(value_) == std::isfinite(b.value_)) return result;

  // Infinity takes its sign from the other factor. Where that is zero, a kernel may also skip the
  // product, as a BLAS does.
  const Tracked& finite = std::isfinite(value_) ? *this : b;
  const auto [low, high] = finite.reach();
  return low <= 0 && high >= 0
             ? result.undecidable(finite.raise(Ambiguity::Kind::zero_times_infinity))
             : result;
}

// Near zero the slopes of 1/x and of the root change fast, so these two use the secant to the
// nearest value that a kernel could hold.

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::over(const Tracked& b) const -> Tracked {
  if (b.is_exact()) return combine<Divide>(*this, b);
  const auto [low, high] = b.reach();
  if (low <= 0 && high >= 0)
    return combine<Divide>(*this, b).undecidable(b.raise(Ambiguity::Kind::singular));
  const Real steeper = 1 + sigmas_allowed * b.sigma() / std::min(std::abs(low), std::abs(high));
  return combine<Divide>(with_error_scaled(steeper), b.with_error_scaled(steeper));
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::root() const -> Tracked {
  const auto [low, high] = reach();
  if (is_exact() || !(high >= 0) || std::isinf(lowest())) return combine<Root>(*this, {});
  if (low <= 0) return combine<Root>(*this, {}).undecidable(raise(Ambiguity::Kind::singular));
  return combine<Root>(with_error_scaled(2 / (1 + std::sqrt(low / lowest()))), {});
}

/// An error's square is positive, so it adds up over the terms of a sum and does not average out.
template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::squared() const -> Tracked {
  Tracked result = times(*this);
  if (!std::isfinite(result.value_) || result.alternatives_.is_undecidable()) return result;
  if constexpr (Detailed) result.detail_.add_squares(sigmas_allowed / 2, detail_);
  result.variance_ += sigmas_allowed * sigmas_allowed * variance_ * variance_;
  const auto [low, high] = reach();
  if (result.alternatives_ && low < 0 && high > 0)
    result = between(result, exactly(0), result.alternatives_.ambiguity);
  return result;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::rounded_again() const -> Tracked {
  Tracked rounded = *this;
  if (std::isfinite(value_) && !alternatives_.is_undecidable()) rounded.round_on_entry();
  return rounded;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::off_by(double limit) const -> Tracked {
  Tracked off = *this;
  if (!std::isfinite(value_) || !std::isfinite(limit) || alternatives_.is_undecidable()) return off;
  off.variance_ += bias_variance<Real>(limit);
  if constexpr (Detailed) off.detail_.add_drift(limit / sigmas_allowed);
  return off;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::unless_infinite(const Tracked& step) const -> Tracked {
  if (std::isnan(value_) || std::isfinite(step.highest() - step.lowest())) return *this;
  return undecidable(step.raise(Ambiguity::Kind::overflow));
}

/// Where the argument's error is large enough for the function to bend, the steeper secant across
/// it takes the place of the slope.
template <class Real, bool Detailed>
template <class Function>
auto Tracked<Real, Detailed>::curve(const Tracked& b) const -> Tracked {
  Tracked result = combine<Function>(*this, b);
  if (result.alternatives_.is_undecidable() || std::isinf(value_)) return result;
  const Real margin = sigmas_allowed * sigma();
  const Real exponent_margin = sigmas_allowed * b.sigma();
  constexpr Real straight = 1.0 / 256;
  if (!alternatives_ && margin <= straight * std::min<Real>(std::abs(value_), 1) &&
      exponent_margin == 0)
    return result;

  Real farthest = 0;
  for (const auto& [end, shift] : {std::pair(lowest(), -margin), std::pair(highest(), margin)}) {
    const Real centre = Function::at(end, b.value_).value;
    for (const Real y : {b.value_ - exponent_margin, b.value_ + exponent_margin}) {
      const Real moved = Function::at(end + shift, y).value;
      if (std::isnan(moved) != std::isnan(result.value_))
        return result.undecidable(raise(Ambiguity::Kind::singular));
      if (std::isfinite(centre)) farthest = std::max(farthest, std::abs(moved - centre));
    }
  }
  if (is_erratic<Function>(lowest() - margin, highest() + margin, static_cast<bool>(alternatives_),
                           b.value_, exponent_margin))
    return result.undecidable(raise(Ambiguity::Kind::singular));

  const Real needed = farthest / sigmas_allowed;
  if (!std::isfinite(result.value_) || needed <= result.sigma()) return result;
  result.variance_ = needed * needed;
  result.allow_overflow(tracker_->largest);
  return result;
}

// Ambiguities

template <class Real, bool Detailed>
AmbiguityId Tracked<Real, Detailed>::raise(Ambiguity::Kind kind) const {
  if (alternatives_.is_undecidable()) return alternatives_.ambiguity;
  return tracker_->raise({kind, static_cast<double>(value_)}, Detailed);
}

template <class Real, bool Detailed>
AmbiguityId Tracked<Real, Detailed>::ambiguity_at(Real threshold, const BranchSite& site) const {
  return tracker_->raise(
      {Ambiguity::Kind::branch, static_cast<double>(value_), static_cast<double>(threshold), site},
      Detailed);
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::undecidable(AmbiguityId ambiguity) const -> Tracked {
  Tracked number = exactly(value_);
  number.alternatives_ = {-infinity<Real>, infinity<Real>, ambiguity};
  return number;
}

/// Repeats the operation at the operands' other outcomes. One ambiguity moves both operands
/// together.
template <class Real, bool Detailed>
template <class Operator>
void Tracked<Real, Detailed>::take_alternatives_of(const Tracked& a, const Tracked& b) {
  for (const Tracked* operand : {&a, &b}) {
    if (!operand->alternatives_.is_undecidable()) continue;
    *this = undecidable(operand->alternatives_.ambiguity);
    return;
  }
  const bool one_ambiguity = a.alternatives_.moves_with(b.alternatives_);
  alternatives_ = {value_, value_, 0, one_ambiguity};
  bool any_nan = std::isnan(value_);
  bool all_nan = any_nan;
  Real farthest = -1;
  const auto include = [&](Real x, Real y, AmbiguityId ambiguity) {
    const Linearised<Real> at = Operator::at(x, y);
    any_nan |= std::isnan(at.value);
    all_nan &= std::isnan(at.value);
    alternatives_.low = std::min(alternatives_.low, at.value);
    alternatives_.high = std::max(alternatives_.high, at.value);
    if (std::isfinite(at.value) && std::isfinite(x) && std::isfinite(y)) {
      variance_ =
          std::max(variance_, at.variance(a.variance_, b.variance_) +
                                  Operator::roundings * tracker_->rounding_variance_at(at.value));
    }
    if (ambiguity != 0 && !(std::abs(at.value - value_) <= farthest)) {
      farthest = std::abs(at.value - value_);
      alternatives_.ambiguity = ambiguity;
    }
  };

  if (one_ambiguity) {
    include(a.other(), b.other(), std::max(a.alternatives_.ambiguity, b.alternatives_.ambiguity));
  } else {
    for (const Real x : {a.lowest(), a.highest()}) {
      include(x, b.value_, a.alternatives_.ambiguity);
      for (const Real y : {b.lowest(), b.highest()}) include(x, y, 0);
    }
    for (const Real y : {b.lowest(), b.highest()}) include(a.value_, y, b.alternatives_.ambiguity);
  }

  if (all_nan) {
    alternatives_ = {};
  } else if (any_nan) {
    *this = undecidable(alternatives_.ambiguity);
  } else {
    settle();
  }
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::either(const Tracked& taken, const Tracked& other,
                                     AmbiguityId ambiguity) -> Tracked {
  if (taken.alternatives_.is_undecidable()) return taken;
  if (other.alternatives_.is_undecidable()) return taken.undecidable(other.alternatives_.ambiguity);
  if (std::isnan(taken.value_) != std::isnan(other.value_)) return taken.undecidable(ambiguity);
  if (std::isnan(taken.value_)) return taken;

  Tracked merged = taken;
  const Real other_sigma = other.sigma();
  if (other_sigma * other_sigma > taken.variance_) {
    merged.variance_ = other_sigma * other_sigma;
    if constexpr (Detailed) merged.detail_.origin = other.detail_.origin;
  }
  merged.alternatives_ = {std::min(taken.lowest(), other.lowest()),
                          std::max(taken.highest(), other.highest()), ambiguity,
                          !taken.alternatives_ && !other.alternatives_};
  Real widest = std::abs(taken.value_ - other.value_);
  for (const Tracked* side : {&taken, &other}) {
    if (side->highest() - side->lowest() > widest) {
      widest = side->highest() - side->lowest();
      merged.alternatives_.ambiguity = side->alternatives_.ambiguity;
    }
  }
  merged.settle();
  return merged;
}

template <class Real, bool Detailed>
auto Tracked<Real, Detailed>::between(const Tracked& taken, const Tracked& other,
                                      AmbiguityId ambiguity) -> Tracked {
  Tracked merged = either(taken, other, ambiguity);
  merged.alternatives_.gap = false;
  return merged;
}

/// Alternatives that lie within the rounding error become part of it. So a branch across which the
/// function is continuous costs nothing.
template <class Real, bool Detailed>
void Tracked<Real, Detailed>::settle() {
  if (alternatives_.low == alternatives_.high) {
    alternatives_ = {};
    return;
  }
  const Real needed =
      std::max(alternatives_.high - value_, value_ - alternatives_.low) / sigmas_allowed;
  const Real own = sigma();
  if (!(needed <= own)) return;
  variance_ = (own + needed) * (own + needed);
  // One branch may move many terms of a sum together.
  if constexpr (Detailed) {
    const Real jump = alternatives_.low + alternatives_.high - 2 * value_;
    detail_.add_drift(static_cast<double>(std::copysign(std::sqrt(bias_variance(jump)), jump)));
  }
  alternatives_ = {};
}

/// A kernel may overflow here, or may work in a wider type and not.
template <class Real, bool Detailed>
void Tracked<Real, Detailed>::allow_overflow(double largest) {
  if (!std::isfinite(value_) || alternatives_.is_undecidable()) return;
  // So far past the accumulate type's range, only the sign of the value still matters.
  constexpr Real largest_variance = std::numeric_limits<Real>::max();
  if (std::isinf(variance_) && std::abs(value_) > 16 * std::sqrt(largest_variance))
    variance_ = largest_variance / 4;
  if (!std::isfinite(variance_)) {
    *this = undecidable(raise(Ambiguity::Kind::overflow));
    return;
  }
  const auto [low, high] = reach();
  const bool upward = high > largest && !std::isinf(highest());
  const bool downward = low < -largest && !std::isinf(lowest());
  if (!upward && !downward) return;
  const Tracked overflowed = exactly(upward ? infinity<Real> : -infinity<Real>);
  const AmbiguityId ambiguity = raise(Ambiguity::Kind::overflow);
  *this = upward && downward ? undecidable(ambiguity) : either(*this, overflowed, ambiguity);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define INSTANTIATE_CURVE(Function)                                      \
  template Quick Quick::curve<Function>(const Quick&) const;             \
  template QuickWide QuickWide::curve<Function>(const QuickWide&) const; \
  template Thorough Thorough::curve<Function>(const Thorough&) const;
// NOLINTEND(bugprone-macro-parentheses)
template class Tracked<double, false>;
template class Tracked<long double, false>;
template class Tracked<long double, true>;
INSTANTIATE_CURVE(Exp)
INSTANTIATE_CURVE(Expm1)
INSTANTIATE_CURVE(Log)
INSTANTIATE_CURVE(Log1p)
INSTANTIATE_CURVE(Tanh)
INSTANTIATE_CURVE(Erf)
INSTANTIATE_CURVE(Erfc)
INSTANTIATE_CURVE(Sine)
INSTANTIATE_CURVE(Cosine)
INSTANTIATE_CURVE(Arctangent)
INSTANTIATE_CURVE(Arcsine)
INSTANTIATE_CURVE(Arccosine)
INSTANTIATE_CURVE(Power)
#undef INSTANTIATE_CURVE

}  // namespace consistency::reference
