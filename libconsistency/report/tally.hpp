#pragma once

#include "libconsistency/report/failure.hpp"

namespace consistency {

/// A tensor's largest error, as a share of what was allowed.
struct Margin {
  std::string tensor;
  double share;
  int a_context;
  int b_context;
  Seed seed;
};

/// A reason why passing says less than it seems to.
struct Warning {
  enum class Kind {
    all_zero,
    nearly_all_zero,
    not_finite,
    zeros_would_pass,
    too_fine,
    undecidable
  };

  Kind kind;
  std::string tensor;
  Index affected;  ///< The most elements in any one run,
  Index elements;  ///< of this many.
  Seed first_seed;
  std::set<int> contexts;
  std::uint64_t runs = 1;
};

/// A result that changed between repeats on the same inputs.
struct Variation {
  int context;
  std::string tensor;
  Index affected;
  double ulps;
  bool within_bounds;
};

/// What some seeds showed.
struct Tally {
  std::uint64_t runs = 0;
  std::uint64_t decided = 0;  ///< Runs in which every context had an element that could fail.
  std::vector<Seed> failing = {};
  std::vector<Failure> failures = {};
  std::vector<Margin> margins = {};
  std::vector<Warning> warnings = {};
  std::vector<Variation> variations = {};
  std::set<std::pair<int, TensorId>> missing = {};  ///< Results that a context did not give.

  // Within one run, each of these keeps the worst for its tensor.
  void add(Failure failure);
  void add(const Margin& margin);
  void add(const Warning& warning);
  void add(const Variation& variation);

  /// Takes in later runs.
  void merge(Tally later);
};

std::string_view name_of(Warning::Kind kind);

/// The warning in words, without its tensor.
std::string text_of(const Warning& warning);

}  // namespace consistency
