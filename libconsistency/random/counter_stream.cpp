#include "libconsistency/random/counter_stream.hpp"

#include <cmath>

#include <array>
#include <bit>
#include "libconsistency/core/parallel.hpp"
#include "libconsistency/random/philox.hpp"
#include "libconsistency/random/portable_math.hpp"

namespace consistency {
namespace {

std::uint64_t fnv1a(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

/// Maps the top 52 bits to [0, 1). It sets a double's fraction directly, since AVX2 cannot convert
/// 64-bit integers.
double unit_interval(std::uint64_t word) {
  return std::bit_cast<double>(word >> 12 | std::bit_cast<std::uint64_t>(1.0)) - 1;
}

constexpr Index batch = 2 * Index{PhiloxBlocks::most};

/// Fills at most `batch` values. Each Philox block, from `counter` on, gives two.
template <class Transform>
void draw_batch(Seed seed, std::uint64_t name_hash, std::uint64_t counter, std::span<double> values,
                const Transform& pairs_from_blocks) {
  constexpr int group = PhiloxBlocks::group;
  const int needed = (static_cast<int>(values.size()) + 1) / 2;
  // Whole vectors are quicker than a long remainder.
  const int count = needed <= 2 ? needed : (needed + group - 1) / group * group;
  const PhiloxBlocks blocks(seed, name_hash, counter, count);
  std::array<double, batch> short_batch;
  double* const pairs = values.size() == batch ? values.data() : short_batch.data();
  pairs_from_blocks(blocks, count, pairs);

  if (pairs != values.data()) std::copy_n(pairs, values.size(), values.begin());
}

/// A transform for `fill` that turns each 64-bit word into one value.
template <class Value>
auto word_by_word(Value value) {
  return [value](const PhiloxBlocks& blocks, Index count, double* pairs) {
    for (Index i = 0; i < count; ++i) {
      pairs[2 * i] = value(blocks.firsts[i]);
      pairs[2 * i + 1] = value(blocks.seconds[i]);
    }
  };
}

}  // namespace

CounterStream::CounterStream(Seed seed, std::string_view name)
    : seed_(seed), name_hash_(fnv1a(name)) {}

template <class Transform>
void CounterStream::fill(std::span<double> values, Transform pairs_from_blocks) {
  in_parallel(std::ssize(values), 32 * batch, [&](Index first, Index end) {
    vectorised([&] {
      for (Index i = first; i < end; i += batch) {
        draw_batch(seed_, name_hash_, counter_ + i / 2, values.subspan(i, std::min(batch, end - i)),
                   pairs_from_blocks);
      }
    });
  });
  counter_ += (values.size() + 1) / 2;
}

// Box-Muller rejects nothing, so an element's value does not depend on those before it.
void CounterStream::normal(std::span<double> values) {
  fill(values, [](const PhiloxBlocks& blocks, Index count, double* pairs) {
    // Two short loops, since the processor overlaps short iterations better than long ones.
    std::array<double, PhiloxBlocks::most> radii;
    for (Index i = 0; i < count; ++i)
      radii[i] = -2 * portable::log(1 - unit_interval(blocks.firsts[i]));
    for (Index i = 0; i < count; ++i) {
      const double radius = std::sqrt(radii[i]);
      const portable::Direction direction = portable::direction(unit_interval(blocks.seconds[i]));
      pairs[2 * i] = radius * direction.cosine;
      pairs[2 * i + 1] = radius * direction.sine;
    }
  });
}

void CounterStream::uniform(std::span<double> values) {
  fill(values, word_by_word([](std::uint64_t word) { return unit_interval(word); }));
}

void CounterStream::integer(std::span<double> values, std::uint64_t count) {
  fill(values, word_by_word([count](std::uint64_t word) {
         return static_cast<double>(
             static_cast<std::uint64_t>(static_cast<__uint128_t>(word) * count >> 64));
       }));
}

}  // namespace consistency
