#pragma once

#include <optional>

#include "libconsistency/graph/arithmetic.hpp"
#include "libconsistency/numbers/ambiguity.hpp"
#include "libconsistency/numbers/error_model.hpp"

namespace consistency::reference {

/// What the tracked numbers of one step share: the arithmetic of the kernel that they stand for,
/// and the log of their ambiguities. The solver makes one for each step, and each number points to
/// it.
class Tracker {
 public:
  Tracker(const Arithmetic& promised, AmbiguityLog& log, int step_number = 0)
      : arithmetic(promised),
        format(format_of(promised.accumulate)),
        unit_roundoff(format.unit_roundoff()),
        smallest_normal(format.smallest_normal()),
        largest(format.largest()),
        least_unflushed(format_of(wider(promised.accumulate, DType::f32)).smallest_normal()),
        step(step_number),
        log_(log) {}
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;

  /// Of one rounding in the accumulate type. Subnormal numbers all have the same spacing.
  template <class Real>
  Real rounding_variance_at(Real value) const {
    if (value == 0) return 0;
    return rounding_variance(unit_roundoff * std::max<Real>(std::abs(value), smallest_normal));
  }

  /// As NodeArgs::allows, for the freedoms that the numbers themselves know.
  bool allows(Freedom freedom) {
    consulted.add(freedom);
    return arithmetic.freedoms.has(freedom);
  }
  bool allows_fast_math() {
    return arithmetic.accumulate != DType::f64 && allows(Freedom::fast_math);
  }

  AmbiguityId raise(Ambiguity ambiguity, bool remember) {
    ambiguity.step = step;
    return log_.add(ambiguity, remember);
  }

  /// An optimizer adds nearly the same amounts step after step, and so rounds the same way each
  /// time. Its roundings are therefore told apart by their place in the formula, and not by their
  /// values. That place is the result that was last written, and a count of roundings since.
  void count_roundings_after(std::uint64_t result) { repeated_rounding_ = result << 32; }
  /// None unless roundings are being counted.
  std::optional<std::uint64_t> next_repeated_rounding() {
    if (repeated_rounding_) ++*repeated_rounding_;
    return repeated_rounding_;
  }

  const Arithmetic arithmetic;
  const FloatFormat format;  ///< Of the accumulate type, as are the next three.
  const double unit_roundoff;
  const double smallest_normal;
  const double largest;
  const double least_unflushed;  ///< Hardware that flushes does so in f32 or f64, and never in f16.
  const int step;
  Freedoms consulted;

 private:
  AmbiguityLog& log_;
  std::optional<std::uint64_t> repeated_rounding_;
};

}  // namespace consistency::reference
