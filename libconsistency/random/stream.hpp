#pragma once

#include <cstdint>
#include <span>

namespace consistency {

using Seed = std::uint64_t;

/// A source of random numbers. What a stream yields for a seed never changes between releases.
class RandomStream {
 public:
  virtual ~RandomStream() = default;

  /// Standard normal.
  virtual void normal(std::span<double> values) = 0;
  /// Uniform in [0, 1).
  virtual void uniform(std::span<double> values) = 0;
  /// Whole numbers, uniform in [0, count).
  virtual void integer(std::span<double> values, std::uint64_t count) = 0;
};

}  // namespace consistency
