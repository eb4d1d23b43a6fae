#pragma once

#include <string_view>

#include "libconsistency/random/stream.hpp"

namespace consistency {

/// The default generator: Philox4x32-10, keyed by the seed, with a hash of the tensor's name in the
/// counter. Elements 2k and 2k + 1 depend on nothing but the seed, the name and k.
class CounterStream final : public RandomStream {
 public:
  CounterStream(Seed seed, std::string_view name);

  void normal(std::span<double> values) override;
  void uniform(std::span<double> values) override;
  void integer(std::span<double> values, std::uint64_t count) override;

 private:
  template <class Transform>
  void fill(std::span<double> values, Transform pairs_from_blocks);

  Seed seed_;
  std::uint64_t name_hash_;
  std::uint64_t counter_ = 0;
};

}  // namespace consistency
