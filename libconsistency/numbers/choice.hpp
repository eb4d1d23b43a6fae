#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "libconsistency/numbers/number.hpp"

// Every branch of a reference goes through a Choice. Near its threshold a correct kernel may take
// the other side, and a number that tracks error then carries both outcomes.
namespace consistency::reference {

/// The outcome of a decision, as a whole number, with the others that rounding could lead to.
template <class N>
struct Choice {
  Index taken;
  Index lowest = taken;
  Index highest = taken;
  AmbiguityId ambiguity = 0;

  /// `branch(outcome)` for the outcome taken, allowing for the others.
  template <class Branch>
  N select(Branch branch) const {
    if constexpr (N::tracks_error) {
      if (highest > lowest + 1) return branch(taken).undecidable(ambiguity);
      if (highest > lowest)
        return N::either(branch(taken), branch(lowest + highest - taken), ambiguity);
    }
    return branch(taken);
  }

  /// The outcome taken and, where it is ambiguous, one other. Beyond two, all is undecidable
  /// anyway.
  std::vector<Index> outcomes() const {
    if (lowest == highest) return {taken};
    return {taken, taken == highest ? taken - 1 : taken + 1};
  }

  /// One where `outcome` is taken and zero elsewhere, to weight the terms of a scatter.
  N indicator(Index outcome, const N& like) const {
    return select([&](Index candidate) { return like.whole(candidate == outcome ? 1 : 0); });
  }

  /// For a comparison.
  N pick(const N& if_true, const N& if_false) const {
    return select([&](Index outcome) { return outcome != 0 ? if_true : if_false; });
  }
};

/// Whether a < b. False for NaN.
template <class N>
Choice<N> is_less(const N& a, const N& b, const BranchSite& site) {
  Choice<N> choice{a.value() < b.value()};
  if constexpr (is_screen<N>) {
    if (const auto half = (a.value() - b.value()) / 2; !a.may_move_by(half) && !b.may_move_by(half))
      return choice;
  }
  if constexpr (N::tracks_error) {
    const auto [a_low, a_high] = a.reach();
    const auto [b_low, b_high] = b.reach();
    if (a_low < b_high && a_high >= b_low) {
      const bool a_is_threshold = a_high - a_low < b_high - b_low;
      choice = {choice.taken, 0, 1,
                a_is_threshold ? b.ambiguity_at(a.value(), site) : a.ambiguity_at(b.value(), site)};
    }
  }
  return choice;
}

/// The slope of a function with a kink at `x == kink`. At an exact tie the definition gives
/// `below`, and anything between the two is a valid subgradient.
template <class N>
N slope_at_kink(const N& x, const N& kink, const N& below, const N& above, const BranchSite& site) {
  if constexpr (N::tracks_error) {
    if (x.value() == kink.value())
      return N::between(below, above, x.ambiguity_at(kink.value(), site));
  }
  if constexpr (is_perturbed<N>) {
    // abs has two kinks at once, at x and at -x. One kind of run takes just the first.
    const bool departs = x.departure() > 0 || (x.departure() < 0 && !std::signbit(x.value()));
    if (x.value() == kink.value() && departs) return above;
  }
  return std::isnan(x.value()) ? above : is_less(kink, x, site).pick(above, below);
}

template <class N>
N at_least(const N& x, const N& floor, const BranchSite& site) {
  return is_less(x, floor, site).pick(floor, x);
}

template <class N>
N at_most(const N& x, const N& ceiling, const BranchSite& site) {
  return is_less(ceiling, x, site).pick(ceiling, x);
}

enum class Rounding { down, up, nearest };

/// `x` rounded to a whole number and clamped to [least, most]. NaN gives `least`.
template <class N>
Choice<N> whole_number(const N& x, Rounding rounding, Index least, Index most,
                       const BranchSite& site) {
  const auto round = [&](auto value) {
    if (!(value > least)) return least;
    if (value >= most) return most;
    if (rounding == Rounding::nearest) return static_cast<Index>(std::rint(value));
    // Through double, because a long double's floor is many times slower.
    const auto truncated = static_cast<Index>(static_cast<double>(value));
    return rounding == Rounding::down ? truncated - Index{truncated > value}
                                      : truncated + Index{truncated < value};
  };
  Choice<N> choice{round(x.value())};
  if constexpr (is_screen<N>) {
    const auto past = x.value() - static_cast<double>(choice.taken);
    if (rounding == Rounding::down && past > 0 && past < 1 &&
        !x.may_move_by(std::min(past, 1 - past)))
      return choice;
  }
  if constexpr (N::tracks_error) {
    const auto [low, high] = x.reach();
    choice.lowest = std::min(choice.taken, round(low));
    choice.highest = std::max(choice.taken, round(high));
    // Kernels differ on the whole part of what is not finite.
    if (!std::isfinite(high - low)) choice = {choice.taken, least, most};
    if (choice.lowest < choice.highest) {
      const double past_lowest = rounding == Rounding::down ? 1
                                 : rounding == Rounding::up ? 0
                                                            : 0.5;
      choice.ambiguity = x.ambiguity_at(static_cast<double>(choice.lowest) + past_lowest, site);
    }
  }
  return choice;
}

}  // namespace consistency::reference
