#pragma once

#include "libconsistency/numbers/choice.hpp"

// Rounding to a code is part of a definition, and no error of a kernel's. So a code is exact, and
// has alternatives only where the rounding before it could tip it.
namespace consistency::reference {

template <class N>
bool is_planted(CodeFault fault, const N& like) {
  if constexpr (std::is_same_v<N, Faulty>) return like.rules().fault->in_codes == fault;
  return false;
}

/// `step(x)`, for a step function that never falls. With `slack`, a kernel may find x larger by
/// that share of it.
template <class N, class Step>
N stepped(const N& x, const Step& step, const BranchSite& site, double slack = 0) {
  const double taken = step(static_cast<double>(x.value()));
  if constexpr (is_screen<N>) {
    // It is one right outcome, and a kernel that has another goes on to the next pass.
    return x.variance() < INFINITY ? N::exactly(taken) : N::estimated(taken, INFINITY);
  } else if constexpr (N::tracks_error) {
    const auto [low, high] = x.reach();
    if (std::isinf(high - low)) return x.estimated(taken, INFINITY);
    const double least = step(static_cast<double>(low));
    const double most = step(static_cast<double>(high) * (1 + slack));
    if (least < most) {
      const double middle = (least + most) / 2;
      const AmbiguityId ambiguity = x.ambiguity_at(middle, site);
      const N other = x.exactly(taken == least ? most : least);
      if ((taken == least || taken == most) && (step(middle) == least || step(middle) == most))
        return N::either(x.exactly(taken), other, ambiguity);
      return N::between(N::between(x.exactly(taken), other, ambiguity), x.exactly(most), ambiguity);
    }
  }
  return x.exactly(taken);
}

/// The values that a code can have: whole numbers, or those of a small float type.
struct CodeGrid {
  double lowest, highest;
  std::optional<FloatFormat> format = {};

  static CodeGrid of(DType dtype) {
    return {lowest_in(dtype), highest_in(dtype),
            is_float(dtype) ? std::optional(format_of(dtype)) : std::nullopt};
  }

  double spacing_at(double value) const { return format ? format->ulp(value) : 1; }
  double nearest(double value) const {
    value = std::clamp(value, lowest, highest);
    return std::rint(value / spacing_at(value)) * spacing_at(value);
  }
  double truncated(double value) const {
    value = std::clamp(value, lowest, highest);
    return std::trunc(value / spacing_at(value)) * spacing_at(value);
  }
  /// An integer wraps, and a float overflows if it can.
  double unsaturated(double value) const {
    if (format) return format->digits > 2 ? format->round(value) : nearest(value);
    const double count = highest - lowest + 1, above = std::rint(value) - lowest;
    return lowest + above - std::floor(above / count) * count;
  }
};

template <class N>
N nearest_code(const N& x, const CodeGrid& grid, const BranchSite& site) {
  const auto step = [&](double value) {
    if (is_planted(CodeFault::truncated_codes, x)) return grid.truncated(value);
    return is_planted(CodeFault::no_saturation, x) ? grid.unsaturated(value) : grid.nearest(value);
  };
  return stepped(x, step, site);
}

}  // namespace consistency::reference
