#pragma once

#include <cuda_runtime.h>

#include <utility>

#include "libconsistency/core/small_float.hpp"

// What cuda_fp16.h and cuda_bf16.h share. Each operation is exact in double, or as good as, and is
// then rounded once.
namespace consistency::cuda::user {

template <class Format>
struct RawBits {
  unsigned short x;
};

template <class Format>
struct Narrow {
  using Bits [[gnu::may_alias]] = unsigned short;

  Format value;

  Narrow() = default;
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Narrow(Number number) : value(static_cast<double>(number)) {}
  Narrow(RawBits<Format> raw) : value(__builtin_bit_cast(Format, raw.x)) {}
  template <class Other>
  explicit Narrow(Narrow<Other> other) : Narrow(static_cast<float>(other)) {}

  // For volatile shared memory. Templates, so that the type stays trivially copyable.
  template <class = void>
  CONSISTENCY_INLINE Narrow(const volatile Narrow& other)
      : Narrow(RawBits<Format>{*reinterpret_cast<const volatile Bits*>(&other)}) {}
  template <class = void>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): a volatile result would be read again
  CONSISTENCY_INLINE void operator=(Narrow other) volatile {
    *reinterpret_cast<volatile Bits*>(this) = other.bits();
  }

  operator float() const { return static_cast<float>(value); }
  operator RawBits<Format>() const { return {bits()}; }
  unsigned short bits() const { return __builtin_bit_cast(unsigned short, value); }
  double wide() const { return static_cast<double>(value); }

  static Narrow towards_zero(float exact) {
    const Narrow nearest = exact;
    if (!(fabsf(nearest) > fabsf(exact))) return nearest;
    return RawBits<Format>{static_cast<unsigned short>(nearest.bits() - 1)};
  }

  friend Narrow operator-(Narrow a) { return -a.wide(); }
  friend Narrow operator+(Narrow a) { return a; }
  friend Narrow& operator++(Narrow& a) { return a = a.wide() + 1; }
  friend Narrow& operator--(Narrow& a) { return a = a.wide() - 1; }
  friend Narrow operator++(Narrow& a, int) { return std::exchange(a, a.wide() + 1); }
  friend Narrow operator--(Narrow& a, int) { return std::exchange(a, a.wide() - 1); }
};

template <class Format>
struct alignas(4) NarrowPair {
  Narrow<Format> x, y;

  NarrowPair() = default;
  NarrowPair(Narrow<Format> low, Narrow<Format> high) : x(low), y(high) {}

  friend NarrowPair operator-(NarrowPair a) { return {-a.x, -a.y}; }
  friend bool operator==(NarrowPair a, NarrowPair b) { return a.x == b.x && a.y == b.y; }
};

#define CONSISTENCY_OPERATOR(mark)                                                        \
  template <class F>                                                                      \
  Narrow<F> operator mark(Narrow<F> a, Narrow<F> b) {                                     \
    return a.wide() mark b.wide();                                                        \
  }                                                                                       \
  template <class F>                                                                      \
  NarrowPair<F> operator mark(NarrowPair<F> a, NarrowPair<F> b) {                         \
    return {a.x mark b.x, a.y mark b.y};                                                  \
  }                                                                                       \
  template <class F>                                                                      \
  CONSISTENCY_INLINE Narrow<F>& operator mark##=(Narrow<F>& a,                            \
                                                 std::type_identity_t<Narrow<F>> b) {     \
    return a = a mark b;                                                                  \
  }                                                                                       \
  template <class F>                                                                      \
  CONSISTENCY_INLINE NarrowPair<F>& operator mark##=(NarrowPair<F>& a, NarrowPair<F> b) { \
    return a = a mark b;                                                                  \
  }
CONSISTENCY_OPERATOR(+)
CONSISTENCY_OPERATOR(-)
CONSISTENCY_OPERATOR(*)
CONSISTENCY_OPERATOR(/)
#undef CONSISTENCY_OPERATOR

}  // namespace consistency::cuda::user

// Plain functions of each type, so that their arguments convert as under nvcc.
#define CONSISTENCY_UNARY(H, H2, name, pair_name, result) \
  inline H name(H value) {                                \
    const double a = value.wide();                        \
    return result;                                        \
  }                                                       \
  inline H2 pair_name(H2 a) { return {name(a.x), name(a.y)}; }

#define CONSISTENCY_BINARY(H, H2, name, pair_name, result) \
  inline H name(H a, H b) { return result; }               \
  inline H2 pair_name(H2 a, H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }

#define CONSISTENCY_COMPARISON(H, H2, name, mark)                                              \
  inline bool __h##name(H a, H b) {                                                            \
    return !__builtin_isunordered(a.wide(), b.wide()) && a.wide() mark b.wide();               \
  }                                                                                            \
  inline bool __hb##name##2(H2 a, H2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  inline H2 __h##name##2(H2 a, H2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }

/// `word` is how CUDA's function names spell the type.
#define CONSISTENCY_NARROW_FUNCTIONS(H, H2, word)                                                \
  CONSISTENCY_BINARY(H, H2, __hadd, __hadd2, a + b)                                              \
  CONSISTENCY_BINARY(H, H2, __hsub, __hsub2, a - b)                                              \
  CONSISTENCY_BINARY(H, H2, __hmul, __hmul2, a* b)                                               \
  CONSISTENCY_BINARY(H, H2, __hdiv, __h2div, a / b)                                              \
  CONSISTENCY_BINARY(H, H2, __hadd_rn, __hadd2_rn, a + b)                                        \
  CONSISTENCY_BINARY(H, H2, __hsub_rn, __hsub2_rn, a - b)                                        \
  CONSISTENCY_BINARY(H, H2, __hmul_rn, __hmul2_rn, a* b)                                         \
  CONSISTENCY_BINARY(H, H2, __hmax, __hmax2, fmaxf(a, b))                                        \
  CONSISTENCY_BINARY(H, H2, __hmin, __hmin2, fminf(a, b))                                        \
  CONSISTENCY_BINARY(H, H2, __hmax_nan, __hmax2_nan, isnan(a.wide()) || a > b ? a : b)           \
  CONSISTENCY_BINARY(H, H2, __hmin_nan, __hmin2_nan, isnan(a.wide()) || a < b ? a : b)           \
  CONSISTENCY_UNARY(H, H2, __hneg, __hneg2, -a)                                                  \
  CONSISTENCY_UNARY(H, H2, __habs, __habs2, fabs(a))                                             \
  CONSISTENCY_UNARY(H, H2, hsqrt, h2sqrt, sqrt(a))                                               \
  CONSISTENCY_UNARY(H, H2, hrsqrt, h2rsqrt, rsqrt(a))                                            \
  CONSISTENCY_UNARY(H, H2, hrcp, h2rcp, 1 / a)                                                   \
  CONSISTENCY_UNARY(H, H2, hexp, h2exp, exp(a))                                                  \
  CONSISTENCY_UNARY(H, H2, hexp2, h2exp2, exp2(a))                                               \
  CONSISTENCY_UNARY(H, H2, hlog, h2log, log(a))                                                  \
  CONSISTENCY_UNARY(H, H2, hlog2, h2log2, log2(a))                                               \
  CONSISTENCY_UNARY(H, H2, hsin, h2sin, sin(a))                                                  \
  CONSISTENCY_UNARY(H, H2, hcos, h2cos, cos(a))                                                  \
  CONSISTENCY_UNARY(H, H2, htanh, h2tanh, tanh(a))                                               \
  CONSISTENCY_UNARY(H, H2, hfloor, h2floor, floor(a))                                            \
  CONSISTENCY_UNARY(H, H2, hceil, h2ceil, ceil(a))                                               \
  CONSISTENCY_UNARY(H, H2, hrint, h2rint, rint(a))                                               \
  CONSISTENCY_UNARY(H, H2, htrunc, h2trunc, trunc(a))                                            \
  CONSISTENCY_COMPARISON(H, H2, eq, ==)                                                          \
  CONSISTENCY_COMPARISON(H, H2, ne, !=)                                                          \
  CONSISTENCY_COMPARISON(H, H2, lt, <)                                                           \
  CONSISTENCY_COMPARISON(H, H2, le, <=)                                                          \
  CONSISTENCY_COMPARISON(H, H2, gt, >)                                                           \
  CONSISTENCY_COMPARISON(H, H2, ge, >=)                                                          \
  inline H __hfma(H a, H b, H c) { return a.wide() * b.wide() + c.wide(); }                      \
  inline H2 __hfma2(H2 a, H2 b, H2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
  inline H __hfma_relu(H a, H b, H c) { return __hmax_nan(__hfma(a, b, c), 0); }                 \
  inline H2 __hfma2_relu(H2 a, H2 b, H2 c) { return __hmax2_nan(__hfma2(a, b, c), {0, 0}); }     \
  inline H __uint2##word##_rn(unsigned a) { return a; }                                          \
  inline bool __hisnan(H a) { return isnan(a.wide()); }                                          \
  inline int __hisinf(H a) {                                                                     \
    return isinf(a.wide()) ? static_cast<int>(copysign(1, a.wide())) : 0;                        \
  }                                                                                              \
  inline H __float2##word(float a) { return a; }                                                 \
  inline H __float2##word##_rn(float a) { return a; }                                            \
  inline H __float2##word##_rz(float a) { return H::towards_zero(a); }                           \
  inline H __double2##word(double a) { return a; }                                               \
  inline H __int2##word##_rn(int a) { return a; }                                                \
  inline float __##word##2float(H a) { return a; }                                               \
  inline int __##word##2int_rn(H a) { return __float2int_rn(a); }                                \
  inline int __##word##2int_rz(H a) { return __float2int_rz(a); }                                \
  inline H __ushort_as_##word(unsigned short bits) { return __builtin_bit_cast(H, bits); }       \
  inline H __short_as_##word(short bits) { return __builtin_bit_cast(H, bits); }                 \
  inline unsigned short __##word##_as_ushort(H a) { return a.bits(); }                           \
  inline short __##word##_as_short(H a) { return static_cast<short>(a.bits()); }                 \
  inline H2 make_##word##2(H low, H high) { return {low, high}; }                                \
  inline H2 __halves2##word##2(H low, H high) { return {low, high}; }                            \
  inline H2 __floats2##word##2_rn(float low, float high) { return {low, high}; }                 \
  inline H2 __float2##word##2_rn(float both) { return {both, both}; }                            \
  inline H2 __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                               \
  inline H2 __##word##2##word##2(H both) { return {both, both}; }                                \
  inline float2 __##word##22float2(H2 a) { return {a.x, a.y}; }                                  \
  inline H __low2##word(H2 a) { return a.x; }                                                    \
  inline H __high2##word(H2 a) { return a.y; }                                                   \
  inline H2 __low2##word##2(H2 a) { return {a.x, a.x}; }                                         \
  inline H2 __high2##word##2(H2 a) { return {a.y, a.y}; }                                        \
  inline H2 __lowhigh2highlow(H2 a) { return {a.y, a.x}; }                                       \
  inline float __low2float(H2 a) { return a.x; }                                                 \
  inline float __high2float(H2 a) { return a.y; }
