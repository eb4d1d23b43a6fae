#pragma once

#include <optional>
#include <vector>

#include <utility>
#include "libconsistency/core/dtype.hpp"
#include "libconsistency/numbers/ambiguity.hpp"

namespace consistency::reference {

/// A correct kernel lands within this many standard deviations.
inline constexpr double sigmas_allowed = 8;

/// The arithmetic that tracked numbers on this thread stand for, while this object lives.
class Tracker {
 public:
  struct Model {
    DType storage;
    DType accumulate;
    bool tf32;
    bool rounds_inputs;             ///< The given values have yet to be rounded to their dtypes.
    bool intermediates_are_copies;  ///< Given intermediates may be half a step from those used.
    bool flushes_subnormals = false;
  };

  explicit Tracker(const Model& arithmetic)
      : model(arithmetic),
        format(format_of(arithmetic.accumulate)),
        unit_roundoff(format.unit_roundoff()),
        smallest_normal(format.smallest_normal()),
        largest(format.largest()),
        least_unflushed(format_of(wider(arithmetic.accumulate, DType::f32)).smallest_normal()),
        outer_(std::exchange(active, this)) {}
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  ~Tracker() { active = outer_; }

  static Tracker& current() { return *active; }

  /// A new id. With `remember`, the doubt can be looked up later, unless there are very many.
  AmbiguityId raise(Ambiguity ambiguity, bool remember) {
    ambiguity.step = step;
    if (remember && doubts_.size() < max_remembered) doubts_.push_back(ambiguity);
    if (++last_doubt_ == 0) ++last_doubt_;
    return last_doubt_;
  }

  std::optional<Ambiguity> recall(AmbiguityId id) const {
    if (id == 0 || id > doubts_.size()) return {};
    return doubts_[id - 1];
  }

  /// An optimizer adds nearly the same amounts step after step, and so rounds the same way each
  /// time. In one, roundings are therefore named by their place in the formula, not by their
  /// values: the result that was last written, and a count since.
  void count_roundings_after(std::optional<std::uint64_t> result) {
    repeated_rounding_ = result ? std::optional(*result << 32) : std::nullopt;
  }

  std::optional<std::uint64_t> next_repeated_rounding() {
    if (repeated_rounding_) ++*repeated_rounding_;
    return repeated_rounding_;
  }

  const Model model;
  const FloatFormat format;  ///< Of the accumulate type, as are the next three.
  const double unit_roundoff;
  const double smallest_normal;
  const double largest;
  const double least_unflushed;  ///< Hardware that flushes does so in f32 or f64, and never in f16.
  int step = 0;                  ///< Of the program, now being evaluated.

 private:
  static constexpr std::size_t max_remembered = 1 << 18;
  static inline constinit thread_local Tracker* active = nullptr;

  Tracker* outer_;
  std::vector<Ambiguity> doubts_;
  AmbiguityId last_doubt_ = 0;
  std::optional<std::uint64_t> repeated_rounding_;
};

}  // namespace consistency::reference
