#pragma once

#include "cuda_fp16.h"

using __nv_bfloat16 = consistency::cuda::user::Narrow<consistency::BF16>;
using __nv_bfloat162 = consistency::cuda::user::NarrowPair<consistency::BF16>;
using __nv_bfloat16_raw = consistency::cuda::user::RawBits<consistency::BF16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

CONSISTENCY_NARROW_FUNCTIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)
