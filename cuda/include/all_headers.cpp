// Compiled with the project, so that its warnings and linters see these headers too.

#include <cooperative_groups.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <mma.h>

#include <cub/cub.cuh>

#define CONSISTENCY_GLUE_CUDA 1
#include <consistency/glue.hpp>
