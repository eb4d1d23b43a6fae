#include "libconsistency/random/philox.hpp"

#include <Random123/philox.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cstring>

#include "libconsistency/core/vectorised.hpp"

namespace consistency {
namespace {

std::uint32_t low_half(std::uint64_t word) { return static_cast<std::uint32_t>(word); }
std::uint32_t high_half(std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32); }

#ifdef __x86_64__
// Compilers do not use the vector widening multiply for Random123's code, which makes it five times
// slower than this.
using FourWords = std::uint64_t __attribute__((vector_size(32)));
using EightWords = std::uint64_t __attribute__((vector_size(64)));

[[gnu::target("avx2")]] void multiply_low_halves(FourWords& words, std::uint32_t factor) {
  words = FourWords(_mm256_mul_epu32(__m256i(words), _mm256_set1_epi64x(factor)));
}

[[gnu::target("avx512f")]] void multiply_low_halves(EightWords& words, std::uint32_t factor) {
  words = EightWords(_mm512_maskz_mul_epu32(0xff, __m512i(words), _mm512_set1_epi64(factor)));
}

/// Each 64-bit lane holds one 32-bit word of a block. The lane's upper half is ignored.
template <class Words, int Vectors>
void make_in_lanes(PhiloxBlocks& blocks, std::uint64_t key, std::uint64_t range,
                   std::uint64_t counter, int count) {
  constexpr int lanes = sizeof(Words) / sizeof(std::uint64_t);
  Words places{}, ranges{};
  for (int lane = 0; lane < lanes; ++lane) {
    places[lane] = lane;
    ranges[lane] = range;
  }

  for (int first = 0; first < count; first += Vectors * lanes) {
    Words state[Vectors][4]{};
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      state[v][0] = places + (counter + static_cast<std::uint64_t>(first + v * lanes));
      state[v][1] = state[v][0] >> 32;
      state[v][2] = ranges;
      state[v][3] = ranges >> 32;
    }
    for (std::uint32_t round = 0; round < 10; ++round) {
#pragma GCC unroll 4
      for (auto& [a, b, c, d] : state) {
        Words from_a = a, from_c = c;
        multiply_low_halves(from_a, PHILOX_M4x32_0);
        multiply_low_halves(from_c, PHILOX_M4x32_1);
        a = from_c >> 32 ^ b ^ (low_half(key) + round * PHILOX_W32_0);
        c = from_a >> 32 ^ d ^ (high_half(key) + round * PHILOX_W32_1);
        b = from_c;
        d = from_a;
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Words firsts = state[v][1] << 32 | (state[v][0] & 0xffffffff);
      const Words seconds = state[v][3] << 32 | (state[v][2] & 0xffffffff);
      std::memcpy(&blocks.firsts[first + v * lanes], &firsts, sizeof firsts);
      std::memcpy(&blocks.seconds[first + v * lanes], &seconds, sizeof seconds);
    }
  }
}
#endif

}  // namespace

PhiloxBlocks::PhiloxBlocks(std::uint64_t key, std::uint64_t range, std::uint64_t counter,
                           int count) {
#ifdef __x86_64__
  if (count > 2 && chosen_isa == Isa::avx512) {
    run_on_avx512([=, this] { make_in_lanes<EightWords, 4>(*this, key, range, counter, count); });
    return;
  }
  if (count > 2 && chosen_isa == Isa::avx2) {
    run_on_avx2([=, this] { make_in_lanes<FourWords, 2>(*this, key, range, counter, count); });
    return;
  }
#endif
  for (int i = 0; i < count; ++i, ++counter) {
    const auto words = r123::Philox4x32()(
        {{low_half(counter), high_half(counter), low_half(range), high_half(range)}},
        {{low_half(key), high_half(key)}});
    firsts[i] = std::uint64_t{words[1]} << 32 | words[0];
    seconds[i] = std::uint64_t{words[3]} << 32 | words[2];
  }
}

}  // namespace consistency
