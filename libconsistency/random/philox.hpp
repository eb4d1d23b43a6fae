#pragma once

#include <array>
#include <cstdint>

namespace consistency {

/// Consecutive blocks of Philox4x32-10, each as two 64-bit words.
struct PhiloxBlocks {
  static constexpr int most = 128;
  /// Vector code makes this many blocks at a time.
  static constexpr int group = 32;

  alignas(64) std::array<std::uint64_t, most> firsts, seconds;

  /// Makes `count` blocks. The low half of their 128-bit counter counts up from `counter`, and the
  /// high half is `range`.
  PhiloxBlocks(std::uint64_t key, std::uint64_t range, std::uint64_t counter, int count);
};

}  // namespace consistency
