#pragma once

#include <cstring>

#include "cuda/ptx/instruction.hpp"

namespace consistency::cuda::ptx {

inline Bits load_bits(const std::byte* from, unsigned bytes) {
  const auto as = [&]<class T>(T value) {
    std::memcpy(&value, from, sizeof value);
    return Bits{value};
  };
  return bytes == 4   ? as(std::uint32_t{})
         : bytes == 2 ? as(std::uint16_t{})
         : bytes == 8 ? as(Bits{})
                      : as(std::uint8_t{});
}

/// Returns whether that changed anything.
inline bool store_bits(std::byte* to, Bits bits, unsigned bytes) {
  if (load_bits(to, bytes) == (bits & low_bits(8 * bytes))) return false;
  std::memcpy(to, &bits, bytes);
  return true;
}

/// Takes the modifiers that say how an access is ordered and cached. Gives the first kind.
std::string_view take_ordering(Instruction& in);

inline Access::Kind plain_read(const Instruction& in) {
  return in.origin.reads_whole_tiles ? Access::Kind::library_read : Access::Kind::read;
}

/// The lane's copies have arrived, but for its latest `groups_left` groups. With -1, also those
/// that are in no group yet.
void complete_copies(Warp& warp, unsigned lane, int groups_left);
/// `cp.async.mbarrier.arrive`
void arrive_after_copies(Instruction& in);

}  // namespace consistency::cuda::ptx
