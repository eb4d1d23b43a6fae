#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "libconsistency/core/shape.hpp"

namespace consistency::reference {

/// Where a branch comes from, in the words that a report will use: "offset(0, 1) puts `subject`
/// on `boundary`".
struct BranchSite {
  static constexpr Index no_single_element = -1;

  const char* subject = "";
  const char* boundary = "";
  int port = 0;                       ///< The input that decides it,
  Index element = no_single_element;  ///< and which element.
};

/// A point in a computation where rounding decides what happens next, so that two correct kernels
/// can get very different results. A tracked number records one, and a report quotes it.
struct Ambiguity {
  enum class Kind {
    branch,    ///< `value` is within rounding of `threshold`.
    overflow,  ///< `value` may be too large for its type.
    singular,  ///< A divisor, or the argument of a root, is within rounding of zero.
    zero_times_infinity,
  };

  Kind kind;
  double value;
  double threshold = 0;
  BranchSite site = {};
  int step = 0;
};

/// Names one ambiguity of a pass. Zero is none.
using AmbiguityId = std::uint32_t;

/// The ambiguities that one pass over a program has met.
class AmbiguityLog {
 public:
  /// A new id. With `remember`, the ambiguity can be found later, unless there are very many.
  AmbiguityId add(const Ambiguity& ambiguity, bool remember) {
    if (remember && remembered_.size() < max_remembered) remembered_.push_back(ambiguity);
    if (++last_id_ == 0) ++last_id_;
    return last_id_;
  }
  std::optional<Ambiguity> find(AmbiguityId id) const {
    if (id == 0 || id > remembered_.size()) return {};
    return remembered_[id - 1];
  }

 private:
  static constexpr std::size_t max_remembered = 1 << 18;

  std::vector<Ambiguity> remembered_;
  AmbiguityId last_id_ = 0;
};

/// The least and the most that a number is, as the ambiguities before it go either way. False for a
/// number that no ambiguity affects.
template <class Real>
struct Alternatives {
  Real low = 0;
  Real high = 0;
  AmbiguityId ambiguity = 0;  ///< The one that moves it most.
  bool gap = false;  ///< Only that one moves it, so it is `low` or `high` and nothing between.

  explicit operator bool() const { return ambiguity != 0; }
  /// Whether at most one ambiguity moves the two numbers.
  bool moves_with(const Alternatives& other) const {
    if (ambiguity == 0 || other.ambiguity == 0) return gap || other.gap;
    return gap && other.gap && ambiguity == other.ambiguity;
  }
  /// Whether a correct kernel could give any value at all.
  bool is_undecidable() const {
    return ambiguity != 0 && !gap && (std::isinf(low) || std::isinf(high));
  }
};

}  // namespace consistency::reference
