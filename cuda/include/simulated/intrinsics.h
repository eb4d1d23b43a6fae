#pragma once

namespace consistency::cuda::user {

/// Keeps a value out of any fused multiply-add.
template <class T>
CONSISTENCY_INLINE T rounded(T value) {
  asm("" : "+g"(value));
  return value;
}

/// A device's conversions saturate, and give 0 for NaN.
template <class Whole>
Whole saturated(double value) {
  constexpr double past =
      static_cast<double>(Whole{1} << (8 * sizeof(Whole) - 2)) * (std::is_signed_v<Whole> ? 2 : 4);
  constexpr double least = std::is_signed_v<Whole> ? -past : 0;
  if (value >= past) return ~static_cast<Whole>(least);
  return isnan(value) ? 0 : static_cast<Whole>(value < least ? least : value);
}

// The fast functions go through base 2, as a device's do, which is where most of their error
// arises.
inline float fast_exp(float x) { return exp2f(rounded(x * 1.44269504F)); }
inline float fast_exp10(float x) { return exp2f(rounded(x * 3.32192809F)); }
inline float fast_log(float x) { return rounded(log2f(x) * 0.693147181F); }
inline float fast_log10(float x) { return rounded(log2f(x) * 0.301029996F); }
inline float fast_pow(float x, float y) { return exp2f(rounded(y * log2f(x))); }

}  // namespace consistency::cuda::user

// The C library declares these names, without defining them.
#define __expf consistency::cuda::user::fast_exp
#define __exp10f consistency::cuda::user::fast_exp10
#define __logf consistency::cuda::user::fast_log
#define __log10f consistency::cuda::user::fast_log10
#define __powf consistency::cuda::user::fast_pow
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf

#ifdef CONSISTENCY_FAST_MATH
using consistency::cuda::user::fast_exp;
using consistency::cuda::user::fast_log;
using consistency::cuda::user::fast_pow;
namespace std {
using ::fast_exp, ::fast_log, ::fast_pow;
}
#define expf fast_exp
#define logf fast_log
#define powf fast_pow
#endif

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return static_cast<float>(rsqrt(static_cast<double>(x))); }
inline double rcbrt(double x) { return 1 / cbrt(x); }
inline float rcbrtf(float x) { return static_cast<float>(rcbrt(x)); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return static_cast<float>(norm3d(x, y, z)); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float normcdff(float x) { return static_cast<float>(normcdf(x)); }
inline float sinpif(float x) { return static_cast<float>(sin(M_PI * x)); }
inline float cospif(float x) { return static_cast<float>(cos(M_PI * x)); }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a * (1 / b); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

#define CONSISTENCY_ROUNDED(T, letter)                                                      \
  inline T __##letter##add_rn(T a, T b) {                                                   \
    using namespace consistency::cuda::user;                                                \
    return rounded(a) + rounded(b);                                                         \
  }                                                                                         \
  inline T __##letter##sub_rn(T a, T b) { return __##letter##add_rn(a, -b); }               \
  inline T __##letter##mul_rn(T a, T b) { return consistency::cuda::user::rounded(a * b); } \
  inline T __##letter##div_rn(T a, T b) { return a / b; }                                   \
  inline T __##letter##rcp_rn(T a) { return 1 / a; }                                        \
  inline T __##letter##sqrt_rn(T a) { return sqrt(a); }
CONSISTENCY_ROUNDED(float, f)
CONSISTENCY_ROUNDED(double, d)
#undef CONSISTENCY_ROUNDED
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define CONSISTENCY_BITS(name, From, To) \
  inline To name(From value) { return __builtin_bit_cast(To, value); }
CONSISTENCY_BITS(__float_as_int, float, int)
CONSISTENCY_BITS(__float_as_uint, float, unsigned)
CONSISTENCY_BITS(__int_as_float, int, float)
CONSISTENCY_BITS(__uint_as_float, unsigned, float)
CONSISTENCY_BITS(__double_as_longlong, double, long long)
CONSISTENCY_BITS(__longlong_as_double, long long, double)
#undef CONSISTENCY_BITS

#define CONSISTENCY_WHOLE(name, Whole)                                                             \
  inline Whole name##_rn(double x) { return consistency::cuda::user::saturated<Whole>(rint(x)); }  \
  inline Whole name##_rz(double x) { return consistency::cuda::user::saturated<Whole>(trunc(x)); } \
  inline Whole name##_rd(double x) { return consistency::cuda::user::saturated<Whole>(floor(x)); } \
  inline Whole name##_ru(double x) { return consistency::cuda::user::saturated<Whole>(ceil(x)); }
CONSISTENCY_WHOLE(__float2int, int)
CONSISTENCY_WHOLE(__float2uint, unsigned)
CONSISTENCY_WHOLE(__float2ll, long long)
CONSISTENCY_WHOLE(__double2int, int)
CONSISTENCY_WHOLE(__double2ll, long long)
#undef CONSISTENCY_WHOLE
inline float __int2float_rn(int x) { return static_cast<float>(x); }
inline float __uint2float_rn(unsigned x) { return static_cast<float>(x); }
inline float __double2float_rn(double x) { return static_cast<float>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline int __mulhi(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
inline int __mul24(int a, int b) { return static_cast<int>(int64_t{a << 8 >> 8} * (b << 8 >> 8)); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}

// Plain functions for equal types, which win over std::min where a file is using namespace std.
#define CONSISTENCY_MIN_MAX(T)                     \
  inline T min(T a, T b) { return b < a ? b : a; } \
  inline T max(T a, T b) { return a < b ? b : a; }
CONSISTENCY_MIN_MAX(int)
CONSISTENCY_MIN_MAX(unsigned)
CONSISTENCY_MIN_MAX(long)
CONSISTENCY_MIN_MAX(unsigned long)
CONSISTENCY_MIN_MAX(long long)
CONSISTENCY_MIN_MAX(unsigned long long)
#undef CONSISTENCY_MIN_MAX
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

template <class A, class B>
using consistency_mixed =
    std::enable_if_t<!std::is_same_v<A, B> && std::is_arithmetic_v<A> && std::is_arithmetic_v<B>,
                     decltype(A() + B())>;

template <class A, class B, class Common = consistency_mixed<A, B>>
Common min(A a, B b) {
  return min(static_cast<Common>(a), static_cast<Common>(b));
}

template <class A, class B, class Common = consistency_mixed<A, B>>
Common max(A a, B b) {
  return max(static_cast<Common>(a), static_cast<Common>(b));
}

#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN
#define CUDART_INF HUGE_VAL
#define CUDART_PI_F 3.141592654F
#define CUDART_PI M_PI
