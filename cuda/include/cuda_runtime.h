#pragma once

// CUDA for the simulator. As under nvcc, every source file gets this first.

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>
#include <utility>

#include "cuda/translated/runtime.hpp"

// Host and device code compile in one pass, which counts as the device's.
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDART_VERSION 12000
#define CUDA_VERSION 12000
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 800
#endif

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)

/// Inlined, so that a finding names the caller's line.
#define CONSISTENCY_INLINE inline __attribute__((always_inline))
#define CONSISTENCY_HERE const char *file = __builtin_FILE(), int line = __builtin_LINE()

#include "simulated/atomics.h"
#include "simulated/host_api.h"
#include "simulated/intrinsics.h"
#include "simulated/launch.h"
#include "simulated/vectors.h"
#include "simulated/warps.h"
