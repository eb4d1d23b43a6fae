#pragma once

#include "vectors.h"

namespace consistency::cuda::user {

/// Not watched as a plain read and write. Threads switch only where they wait, so it is atomic.
template <class T, class Update>
__attribute__((noinline, no_sanitize("thread"))) T replace(T* address, Update update) {
  const T old = *address;
  *address = update(old);
  return old;
}

template <class T, class Update>
CONSISTENCY_INLINE T atomically(T* address, bool is_retried, Update update) {
  checks::note_atomic(address, sizeof(T), std::is_integral_v<T>, is_retried);
  return replace(address, update);
}

}  // namespace consistency::cuda::user

#define CONSISTENCY_ATOMIC(name, is_retried, updated)                                   \
  template <class T>                                                                    \
  CONSISTENCY_INLINE T name(T* address, std::type_identity_t<T> value) {                \
    return consistency::cuda::user::atomically(                                         \
        address, is_retried, [value]([[maybe_unused]] T old) -> T { return updated; }); \
  }
CONSISTENCY_ATOMIC(atomicAdd, false, old + value)
CONSISTENCY_ATOMIC(atomicSub, false, old - value)
CONSISTENCY_ATOMIC(atomicExch, true, value)
CONSISTENCY_ATOMIC(atomicMin, true, value < old ? value : old)
CONSISTENCY_ATOMIC(atomicMax, true, old < value ? value : old)
CONSISTENCY_ATOMIC(atomicInc, false, old >= value ? 0 : old + 1)
CONSISTENCY_ATOMIC(atomicDec, false, old == 0 || old > value ? value : old - 1)
CONSISTENCY_ATOMIC(atomicAnd, false, old& value)
CONSISTENCY_ATOMIC(atomicOr, false, old | value)
CONSISTENCY_ATOMIC(atomicXor, false, old ^ value)
#undef CONSISTENCY_ATOMIC

template <class T>
CONSISTENCY_INLINE T atomicCAS(T* address, std::type_identity_t<T> expected,
                               std::type_identity_t<T> value) {
  return consistency::cuda::user::atomically(address, true,
                                             [=](T old) { return old == expected ? value : old; });
}

/// In global memory, a device flushes subnormal numbers to zero.
CONSISTENCY_INLINE float atomicAdd(float* address, float value) {
  const bool flushes = !consistency::cuda::checks::is_shared(address);
  return consistency::cuda::user::atomically(address, false, [=](float old) {
    const auto flushed = [=](float x) { return flushes && fabsf(x) < FLT_MIN ? 0 * x : x; };
    return flushed(flushed(old) + flushed(value));
  });
}

#define atomicAdd_block atomicAdd
#define atomicAdd_system atomicAdd
