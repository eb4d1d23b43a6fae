#pragma once

#include "libconsistency/report/failure.hpp"
#include "libconsistency/report/histogram.hpp"
#include "libconsistency/report/tolerance_stats.hpp"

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

/// The failures that share a tensor and a cause.
struct Group {
  std::string tensor;
  std::string guard;
  Cause cause;
  std::string expected;  ///< The spec's reason, where it expects them.
  std::uint64_t seeds;
  Seed worst_seed;
  double worst_error;

  auto key() const { return std::tie(tensor, guard, cause, expected); }
};

/// What some seeds showed, in bounded memory. Merging is associative, so it does not matter how the
/// seeds were shared out.
struct Tally {
  static constexpr std::size_t most_listed_seeds = 10'000;
  static constexpr std::size_t most_detailed_seeds = 100;

  std::uint64_t runs = 0;
  std::uint64_t decided = 0;  ///< Runs that failed, or where each context could have.
  std::uint64_t failed = 0;
  std::uint64_t expected = 0;      ///< Runs that failed only in ways that the spec expects.
  std::vector<Seed> failing = {};  ///< The first ones.
  /// Those of the worst seeds, and of each group's worst. In the order of their seeds.
  std::vector<Failure> failures = {};
  std::vector<Group> groups = {};
  std::vector<Margin> margins = {};  ///< The worst for each tensor,
  std::vector<Margin> pairs = {};    ///< and for each pair of contexts.
  Histogram shares = {};             ///< Each run's largest margin.
  std::optional<Margin> nearest_pass = {};
  ToleranceStats tolerance_stats = {};
  std::vector<Warning> warnings = {};
  std::vector<Variation> variations = {};
  std::set<std::pair<int, TensorId>> missing = {};  ///< Results that a context did not give.

  // Within one run, each of these keeps the worst for its tensor.
  void add(Failure failure);
  void add(const Margin& margin);
  void add(const Warning& warning);
  void add(const Variation& variation);

  /// Ends the one run that this holds. `reason_for` gives a failure's reason, where it is expected.
  void close(const std::function<std::string(const Failure&)>& reason_for);

  /// Takes in later runs.
  void merge(Tally later);
};

std::string_view name_of(Warning::Kind kind);

/// The warning in words, without its tensor.
std::string text_of(const Warning& warning);

}  // namespace consistency
