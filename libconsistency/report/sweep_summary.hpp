#pragma once

#include "libconsistency/report/histogram.hpp"
#include "libconsistency/report/seed_result.hpp"

namespace consistency {

/// The failures that share a tensor and a cause.
struct FailureGroup {
  std::string tensor;
  std::string guard;
  Cause cause;
  std::string expected;  ///< The spec's reason, where it expects them.
  std::uint64_t seeds;
  Seed worst_seed;
  double worst_error;

  auto key() const { return std::tie(tensor, guard, cause, expected); }
};

/// What many seeds of one case showed, in bounded memory. Each batch of seeds fills one, and the
/// case's report holds them all merged. Merging is associative, so the report is the same however
/// the seeds were shared among jobs and shards.
struct SweepSummary : Measurements {
  static constexpr std::size_t most_listed_seeds = 10'000;
  static constexpr std::size_t most_detailed_seeds = 100;

  std::uint64_t runs = 0;
  std::uint64_t decided = 0;  ///< Runs that failed, or in which each context could have failed.
  std::uint64_t failed = 0;
  std::uint64_t expected = 0;      ///< Runs that failed only in ways that the spec expects.
  std::vector<Seed> failing = {};  ///< The first ones.
  /// Only the failures of the worst seeds, and of each group's worst seed. Sorted by seed.
  std::vector<Failure> failures = {};
  std::vector<FailureGroup> groups = {};
  Histogram shares = {};  ///< Each run's largest margin.
  std::optional<Margin> nearest_pass = {};

  /// Takes in the next seed.
  void add(SeedResult result);
  /// Takes in later seeds.
  void merge(SweepSummary later);
};

}  // namespace consistency
