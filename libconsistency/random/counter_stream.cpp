#include "libconsistency/random/counter_stream.hpp"

#include <Random123/philox.h>

#include <cmath>

#include "libconsistency/random/portable_math.hpp"

namespace consistency {
namespace {

std::uint64_t fnv1a(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

std::uint32_t low_half(std::uint64_t word) { return static_cast<std::uint32_t>(word); }
std::uint32_t high_half(std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32); }

/// 52 bits, which vector code can turn into a double without an integer conversion.
double unit_interval(std::uint64_t word) { return static_cast<double>(word >> 12) * 0x1p-52; }

}  // namespace

CounterStream::CounterStream(Seed seed, std::string_view name)
    : seed_(seed), name_hash_(fnv1a(name)) {}

CounterStream::Block CounterStream::next_block() {
  const auto words = r123::Philox4x32()(
      {{low_half(counter_), high_half(counter_), low_half(name_hash_), high_half(name_hash_)}},
      {{low_half(seed_), high_half(seed_)}});
  ++counter_;
  return {std::uint64_t{words[1]} << 32 | words[0], std::uint64_t{words[3]} << 32 | words[2]};
}

template <class Transform>
void CounterStream::fill(std::span<double> values, Transform pair_from_block) {
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const std::array<double, 2> pair = pair_from_block(next_block());
    values[i] = pair[0];
    if (i + 1 < values.size()) values[i + 1] = pair[1];
  }
}

// Box-Muller rejects nothing, so an element's value does not depend on those before it.
void CounterStream::normal(std::span<double> values) {
  fill(values, [](Block block) {
    const double radius = std::sqrt(-2 * portable::log(1 - unit_interval(block[0])));
    const portable::Direction direction = portable::direction(unit_interval(block[1]));
    return std::array{radius * direction.cosine, radius * direction.sine};
  });
}

void CounterStream::uniform(std::span<double> values) {
  fill(values, [](Block block) {
    return std::array{unit_interval(block[0]), unit_interval(block[1])};
  });
}

void CounterStream::integer(std::span<double> values, std::uint64_t count) {
  const auto scaled = [count](std::uint64_t word) {
    return static_cast<double>(static_cast<__uint128_t>(word) * count >> 64);
  };
  fill(values, [&](Block block) { return std::array{scaled(block[0]), scaled(block[1])}; });
}

}  // namespace consistency
