#pragma once

inline constexpr int warpSize = 32;

inline void __syncthreads(CONSISTENCY_HERE) {
  consistency::cuda::sim::wait_for_block({file, line});
}

inline int __syncthreads_count(int vote, CONSISTENCY_HERE) {
  return static_cast<int>(consistency::cuda::sim::wait_for_block({file, line}, vote != 0));
}
inline int __syncthreads_or(int vote, CONSISTENCY_HERE) {
  return __syncthreads_count(vote, file, line) > 0;
}
inline int __syncthreads_and(int vote, CONSISTENCY_HERE) {
  return __syncthreads_count(!vote, file, line) == 0;
}

// The simulator's memory is always coherent.
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return consistency::cuda::sim::vote_in_warp(mask, vote != 0);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline int __uni_sync(unsigned mask, int vote) {
  return __all_sync(mask, vote) | !__any_sync(mask, vote);
}
inline void __syncwarp(unsigned mask = 0xffffffff) { __ballot_sync(mask, 0); }
inline unsigned __activemask(CONSISTENCY_HERE) {
  return consistency::cuda::sim::active_lanes({file, line});
}

namespace consistency::cuda::user {

/// Of any size, eight bytes at a time.
template <class T>
T from_lane(unsigned mask, T value, int lane) {
  uint64_t words[(sizeof(T) + 7) / 8] = {};
  __builtin_memcpy(words, static_cast<const void*>(&value), sizeof value);
  for (uint64_t& word : words) word = sim::exchange_in_warp(mask, word, lane);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

/// Over the lanes of `mask` that are still running, from the lowest up.
template <class T, class Join>
T over_lanes(unsigned mask, T value, Join join) {
  unsigned left = __ballot_sync(mask, 1);
  T total = from_lane(mask, value, __builtin_ctz(left));
  while ((left &= left - 1) != 0) total = join(total, from_lane(mask, value, __builtin_ctz(left)));
  return total;
}

}  // namespace consistency::cuda::user

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  const int lane = consistency::cuda::sim::current_lane();
  return consistency::cuda::user::from_lane(mask, value,
                                            lane / width * width + (source & (width - 1)));
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
  const unsigned lane = consistency::cuda::sim::current_lane();
  return consistency::cuda::user::from_lane(mask, value,
                                            lane % width >= distance ? lane - distance : lane);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
  const unsigned lane = consistency::cuda::sim::current_lane();
  return consistency::cuda::user::from_lane(
      mask, value, lane % width + distance < unsigned(width) ? lane + distance : lane);
}

/// A lane may read an earlier group of `width` lanes, and not a later one.
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
  const int lane = consistency::cuda::sim::current_lane();
  const int source = lane ^ (flipped & 31);
  return consistency::cuda::user::from_lane(mask, value,
                                            source / width <= lane / width ? source : lane);
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  unsigned equal = 0;
  for (unsigned left = __ballot_sync(mask, 1); left != 0; left &= left - 1) {
    const T other = consistency::cuda::user::from_lane(mask, value, __builtin_ctz(left));
    if (__builtin_memcmp(&other, &value, sizeof value) == 0) equal |= left & -left;
  }
  return equal;
}

#define CONSISTENCY_REDUCE(name, joined)                                                           \
  template <class T>                                                                               \
  T __reduce_##name##_sync(unsigned mask, T value) {                                               \
    return consistency::cuda::user::over_lanes(mask, value, [](T a, T b) -> T { return joined; }); \
  }
CONSISTENCY_REDUCE(add, a + b)
CONSISTENCY_REDUCE(min, a < b ? a : b)
CONSISTENCY_REDUCE(max, a < b ? b : a)
#undef CONSISTENCY_REDUCE
