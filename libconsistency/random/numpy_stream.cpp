#include "libconsistency/random/numpy_stream.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <utility>

#include <tuple>
#include "libconsistency/core/error.hpp"
#include "libconsistency/core/vectorised.hpp"
#include "libconsistency/random/portable_math.hpp"

namespace consistency {

NumpyStream::NumpyStream(Seed seed) : engine_(seed) {
  if (seed > max_seed) {
    throw BadInput(fmt::format(
        "seed {} is too large for the numpy generator. Use a seed of at most {}.", seed, max_seed));
  }
}

double NumpyStream::next_uniform() {
  const std::uint64_t high = engine_() >> 5;
  const std::uint64_t low = engine_() >> 6;
  return static_cast<double>(high << 26 | low) * 0x1p-53;
}

NumpyStream::DiscPoint NumpyStream::next_disc_point() {
  while (true) {
    const double x = 2 * next_uniform() - 1;
    const double y = 2 * next_uniform() - 1;
    const double squared_radius = x * x + y * y;
    if (squared_radius < 1 && squared_radius != 0) return {x, y, squared_radius};
  }
}

void NumpyStream::normal(std::span<double> values) {
  constexpr std::size_t most = 128;
  std::array<double, most> xs, ys, scales;
  auto next = values.begin();
  if (spare_normal_ && next != values.end()) {
    *next++ = *spare_normal_;
    spare_normal_.reset();
  }
  while (next != values.end()) {
    const std::size_t count = std::min<std::size_t>(most, (values.end() - next + 1) / 2);
    for (std::size_t i = 0; i < count; ++i) {
      const DiscPoint point = next_disc_point();
      std::tie(xs[i], ys[i], scales[i]) = std::tie(point.x, point.y, point.squared_radius);
    }
    vectorised([&] {
      for (double& scale : std::span(scales).first(count))
        scale = std::sqrt(-2 * portable::rounded_log(scale) / scale);
    });
    for (std::size_t i = 0; i < count; ++i) {
      *next++ = scales[i] * ys[i];
      (next != values.end() ? *next++ : spare_normal_.emplace()) = scales[i] * xs[i];
    }
  }
}

void NumpyStream::uniform(std::span<double> values) {
  for (double& value : values) value = next_uniform();
}

void NumpyStream::integer(std::span<double> values, std::uint64_t count) {
  const std::uint64_t largest = count - 1;
  const std::uint64_t mask = std::bit_ceil(count) - 1;
  const auto next_word = [&]() -> std::uint64_t {
    if (largest == 0) return 0;
    const std::uint64_t first = engine_();
    return largest <= 0xffffffff ? first : first << 32 | engine_();
  };
  for (double& value : values) {
    std::uint64_t drawn = next_word() & mask;
    while (drawn > largest) drawn = next_word() & mask;
    value = static_cast<double>(drawn);
  }
}

void NumpyStream::skip_normal(std::uint64_t count) {
  if (count > 0 && std::exchange(spare_normal_, std::nullopt)) --count;
  for (; count >= 2; count -= 2) next_disc_point();
  double discarded = 0;
  normal({&discarded, count});
}

}  // namespace consistency
