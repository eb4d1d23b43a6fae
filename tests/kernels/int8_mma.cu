// A warp for each 16 by 8 tile of an int8 product, with a scale for each row and column.
#include <cstdint>

__global__ void int8_product(float* c, const int8_t* a, const float* a_scale, const int8_t* b,
                             const float* b_scale, int n, int k) {
  const int group = threadIdx.x / 4, member = threadIdx.x % 4;
  const int row = 16 * blockIdx.y + group, column = 8 * blockIdx.x;
  int sums[4] = {};
  for (int start = 4 * member; start < k; start += 32) {
    const auto four = [&](const int8_t* codes, int line, int skipped) {
      return *reinterpret_cast<const unsigned*>(codes + line * k + start + skipped);
    };
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(four(a, row, 0)), "r"(four(a, row + 8, 0)), "r"(four(a, row, 16)),
          "r"(four(a, row + 8, 16)), "r"(four(b, column + group, 0)),
          "r"(four(b, column + group, 16)));
  }
  for (int i = 0; i < 4; ++i) {
    const int down = row + i / 2 * 8, across = column + 2 * member + i % 2;
    c[down * n + across] = sums[i] * a_scale[down] * b_scale[across];
  }
}
