#pragma once

// Everything that an operator's cuda.cu builds on.
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/blocks.cuh"
#include "cuda/kernels/grid_stride.cuh"
#include "cuda/kernels/reduce.cuh"
#include "cuda/kernels/statistics.cuh"
#include "cuda/tables.hpp"
