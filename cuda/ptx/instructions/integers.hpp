#pragma once

#include <algorithm>

#include "cuda/ptx/instruction.hpp"

namespace consistency::cuda::ptx {

/// Holds every value of every integer type, signed or not.
__extension__ using Whole = __int128;

inline Whole whole(Bits element, const Type& type) {
  return type.is_signed() ? Whole{static_cast<std::int64_t>(element)} : Whole{element};
}

inline std::pair<Whole, Whole> range_of(unsigned bits, bool is_signed) {
  const Whole most = low_bits(bits - (is_signed ? 1 : 0));
  return {is_signed ? -most - 1 : 0, most};
}

inline Bits saturated(Whole value, unsigned bits, bool is_signed) {
  const auto [least, most] = range_of(bits, is_signed);
  return static_cast<Bits>(std::clamp(value, least, most));
}

}  // namespace consistency::cuda::ptx
