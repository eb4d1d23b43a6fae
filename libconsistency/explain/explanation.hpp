#pragma once

#include <optional>

#include "libconsistency/compare/tolerance.hpp"
#include "libconsistency/core/text.hpp"

namespace consistency {

/// Why two values differ. With the causes listed before `defect`, every context is correct.
/// `unknown` is for an operator without a reference.
enum class Cause { rounding, cancellation, amplification, discontinuity, range, defect, unknown };

/// How far one context's value is from the true one.
struct Distance {
  int context;
  double value;
  double ulps;
  double sigmas;
};

struct NodeName {
  int position;
  std::string op;
  bool backward;
};

/// Why a comparison failed: the evidence as data, and the same in sentences.
struct Explanation {
  Cause cause = Cause::defect;
  std::vector<int> wrong_contexts = {};
  Names sentences = {};

  bool is_undecidable =
      false;  ///< Neither side is known to be wrong, since any value is within bounds.
  std::optional<double> truth = {};
  std::vector<Distance> distances = {};
  /// The first wrong node, or the one that amplified an error or held the branch.
  std::optional<NodeName> node = {};
  std::optional<double> condition = {};
  Names patterns = {};
  /// Where no context is wrong: the smallest fixed tolerance that would pass on these inputs, if
  /// there is one.
  std::optional<Allowance> sufficient_tolerance = {};
};

}  // namespace consistency
