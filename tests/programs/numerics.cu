// The device's side of CUDA's headers and math library against their host's side, and the C
// library. Those share no code with the engine.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cmath>
#include <cstring>
#include <random>

#include "expect.cuh"

constexpr int count = 1 << 13;

template <class Function, class T>
__global__ void apply(Function function, const T* x, double* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = function(x[i], x[count - 1 - i]);
}

template <class Function, class T, class Check>
void each_result(Function function, const T* x, Check check) {
  static double* const y = managed<double>(count);
  apply<<<count / 128, 128>>>(function, x, y);
  cudaDeviceSynchronize();
  for (int i = 0; i < count; ++i) check(x[i], x[count - 1 - i], y[i]);
}

bool is_same(double one, double other) { return one == other || (one != one && other != other); }

#define SAME_BITS(formula)                                                                        \
  {                                                                                               \
    const auto function = [] __host__ __device__(float a, float b) -> double { return formula; }; \
    each_result(function, floats,                                                                 \
                [&](float a, float b, double got) { EXPECT(is_same(got, function(a, b))); });     \
  }

// The limits are those of CUDA's programming guide.
#define WITHIN_ULPS(T, inputs, name, ulps)                                             \
  each_result([] __device__(T a, T) -> double { return name(a); }, inputs,             \
              [](T a, T, double got) {                                                 \
                const long double truth = name##l(a);                                  \
                const T size = std::abs(static_cast<T>(truth));                        \
                EXPECT(is_same(got, static_cast<T>(truth)) ||                          \
                       std::abs(got - truth) <=                                        \
                           (ulps + 0.5) * (std::nextafter(size, T(INFINITY)) - size)); \
              });
#define BOTH(name, single_ulps, double_ulps) \
  WITHIN_ULPS(float, floats, name, single_ulps) WITHIN_ULPS(double, doubles, name, double_ulps)

int main() {
  float* const floats = managed<float>(count);
  double* const doubles = managed<double>(count);
  std::mt19937 random(1);
  for (int i = 0; i < count; ++i) {
    // Any bits at all, ties of 16-bit types, and ordinary numbers.
    const unsigned bits = i % 4 == 1 ? (random() & 0x87fff000) | 0x38000000 : random();
    std::memcpy(&floats[i], &bits, sizeof bits);
    if (i % 4 > 1)
      floats[i] = std::ldexp(static_cast<int>(random()), -31 + static_cast<int>(random() % 9) - 2);
    doubles[i] = floats[i] * (1 + 0x1p-40 * (random() % 999));
  }

  SAME_BITS(__half2float(__float2half_rn(a)))
  SAME_BITS(__half2float(__float2half_rz(a)))
  SAME_BITS(__half2float(__float2half_rd(a)))
  SAME_BITS(__half2float(__float2half_ru(a)))
  SAME_BITS(__bfloat162float(__float2bfloat16_rn(a)))
  SAME_BITS(__bfloat162float(__float2bfloat16_rz(a)))
  SAME_BITS(__bfloat162float(__float2bfloat16_rd(a)))
  SAME_BITS(__bfloat162float(__float2bfloat16_ru(a)))
  SAME_BITS(__half2float(__double2half(double{a} * b)))
  SAME_BITS(__half2int_rz(__float2half(a)))
  SAME_BITS(__half2float(__hadd(__float2half(a), __float2half(b))))
  SAME_BITS(__high2float(__hmul2(__floats2half2_rn(a, b), __floats2half2_rn(b, a))))
  SAME_BITS(__half2float(__hmax(__float2half(a), __float2half(b))))
  SAME_BITS(__bfloat162float(__hmin_nan(__float2bfloat16(a), __float2bfloat16(b))))
  SAME_BITS(__bfloat162float(__hmul(__float2bfloat16(a), __float2bfloat16(b))))
  SAME_BITS(__hne(__float2half(a), __float2half(b)) + 2 * __hgeu(__float2half(a), __float2half(b)))
  SAME_BITS(static_cast<float>(__nv_fp8_e4m3(a)))
  SAME_BITS(static_cast<float>(__nv_fp8_e5m2(a)))
  SAME_BITS(a / b)
  SAME_BITS(sqrtf(a))
  SAME_BITS(fmaf(a, b, -a))
  SAME_BITS(fmodf(a, b))
  SAME_BITS(roundf(a) + double{rintf(b)})

  BOTH(exp, 2, 1)
  BOTH(expm1, 1, 1)
  BOTH(log, 1, 1)
  BOTH(log1p, 1, 1)
  BOTH(sin, 2, 2)
  BOTH(cos, 2, 2)
  BOTH(tanh, 2, 1)
  BOTH(erf, 2, 2)
  BOTH(atan, 2, 2)
  BOTH(cbrt, 1, 1)
  std::puts("all agree");
}
