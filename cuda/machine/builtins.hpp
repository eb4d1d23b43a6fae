#pragma once

// The part of the CUDA language that the built-in kernels use, in plain C++.

#include <math.h>  // NOLINT(modernize-deprecated-headers): kernels call these without std::

#include <cfloat>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cuda/machine/scheduler.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's own names
#define __global__
#define __device__
#define __host__
// A host thread runs one block at a time.
#define __shared__ static thread_local

using dim3 = consistency::cuda::sim::Dim3;
using consistency::cuda::sim::blockDim;
using consistency::cuda::sim::blockIdx;
using consistency::cuda::sim::gridDim;
using consistency::cuda::sim::threadIdx;

inline void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  consistency::cuda::sim::wait_for_block({file, line});
}

/// The value that lane `source` of this warp passes.
template <class T>
T __shfl_sync(unsigned mask, T value, int source) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = consistency::cuda::sim::exchange_in_warp(mask, bits, source & 31);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance) {
  const int lane = consistency::cuda::sim::current_lane();
  return __shfl_sync(mask, value, lane + distance < 32 ? lane + distance : lane);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance) {
  const int lane = consistency::cuda::sim::current_lane();
  return __shfl_sync(mask, value, lane >= distance ? lane - distance : lane);
}

inline float rsqrt(float x) { return static_cast<float>(1 / sqrt(static_cast<double>(x))); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

/// Threads switch only at barriers and shuffles, so this cannot be interrupted.
template <class T>
T atomicAdd(T* address, T value) {
  // A device rounds the value before it reaches memory: keep it out of a fused multiply-add.
  asm("" : "+g"(value));
  const T old = *address;
  // In global memory, a device's f32 atomics flush subnormal numbers to zero.
  const auto flushed = [](T x) {
    return std::is_same_v<T, float> && fabs(x) < FLT_MIN ? 0 * x : x;
  };
  *address = flushed(flushed(old) + flushed(value));
  return old;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
