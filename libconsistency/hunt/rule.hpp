#pragma once

#include <functional>
#include <optional>

#include "libconsistency/core/shape.hpp"

namespace consistency::hunt {

/// The sizes of one dimension at which a kernel fails: those of a pattern, within a range.
struct Rule {
  struct Pattern {
    enum class Kind { any, remainder, no_multiple, no_power_of_two };

    Kind kind = Kind::any;
    Index modulus = 1;
    Index remainder = 0;

    bool holds(Index size) const;
  };

  Pattern pattern;
  Index low;  ///< These two failed.
  Index high;
  bool has_floor;  ///< Some smaller size of the pattern passed.
  bool has_ceiling;

  bool holds(Index size) const;
  /// "is odd and between 513 and 1,023"
  std::string text() const;
};

/// Whether a size fails. None where that cannot be told.
using Probe = std::function<std::optional<bool>(Index)>;

/// The simplest rule around a size that fails. It asks for sizes that would prove it wrong, until
/// none does. The sizes that it asks for are multiples of `step`.
Rule find_rule(Index failing, Index step, const Probe& fails);

}  // namespace consistency::hunt
