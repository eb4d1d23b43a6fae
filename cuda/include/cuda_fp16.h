#pragma once

#include "simulated/narrow_floats.h"

using __half = consistency::cuda::user::Narrow<consistency::F16>;
using __half2 = consistency::cuda::user::NarrowPair<consistency::F16>;
using __half_raw = consistency::cuda::user::RawBits<consistency::F16>;
using half = __half;
using half2 = __half2;
using __nv_half = __half;
using nv_half = __half;

CONSISTENCY_NARROW_FUNCTIONS(__half, __half2, half)
