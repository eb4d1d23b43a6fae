#pragma once

#include <optional>
#include <random>

#include "libconsistency/random/stream.hpp"

namespace consistency {

/// What `numpy.random.seed(seed)` yields through `normal`, `uniform` and `randint`.
class NumpyStream final : public RandomStream {
 public:
  static constexpr Seed max_seed = 0xffffffff;

  /// Throws BadInput for a seed that NumPy would refuse.
  explicit NumpyStream(Seed seed);

  void normal(std::span<double> values) override;
  void uniform(std::span<double> values) override;
  void integer(std::span<double> values, std::uint64_t count) override;

  void skip_normal(std::uint64_t count);
  void skip_uniform(std::uint64_t count) { engine_.discard(2 * count); }
  void skip_uint32(std::uint64_t count) { engine_.discard(count); }

 private:
  struct DiscPoint {
    double x, y, squared_radius;
  };

  double next_uniform();
  DiscPoint next_disc_point();

  std::mt19937 engine_;
  std::optional<double> spare_normal_;  ///< The polar method makes two at a time.
};

}  // namespace consistency
