#include <cstdint>

// A warp for each row. Its largest size becomes 127.
__global__ void quantize(int8_t* codes, float* scales, const float* x, int n) {
  x += blockIdx.x * n;
  float largest = 0;
  for (int i = threadIdx.x; i < n; i += 32) largest = fmaxf(largest, fabsf(x[i]));
  for (int flipped = 16; flipped > 0; flipped /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, flipped));
  const float scale = largest / 127;
  if (threadIdx.x == 0) scales[blockIdx.x] = scale;
  for (int i = threadIdx.x; i < n; i += 32)
    codes[blockIdx.x * n + i] = scale > 0 ? static_cast<int>(x[i] / scale) : 0;
}
