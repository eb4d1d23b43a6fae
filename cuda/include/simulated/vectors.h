#pragma once

#define CONSISTENCY_VECTORS(name, T)                                 \
  struct name##1 {                                                   \
    T x;                                                             \
  };                                                                 \
  struct alignas(2 * sizeof(T)) name##2 {                            \
    T x, y;                                                          \
  };                                                                 \
  struct name##3 {                                                   \
    T x, y, z;                                                       \
  };                                                                 \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {       \
    T x, y, z, w;                                                    \
  };                                                                 \
  inline name##1 make_##name##1(T x) { return {x}; }                 \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

CONSISTENCY_VECTORS(char, signed char)
CONSISTENCY_VECTORS(uchar, unsigned char)
CONSISTENCY_VECTORS(short, short)
CONSISTENCY_VECTORS(ushort, unsigned short)
CONSISTENCY_VECTORS(int, int)
CONSISTENCY_VECTORS(uint, unsigned)
CONSISTENCY_VECTORS(long, long)
CONSISTENCY_VECTORS(ulong, unsigned long)
CONSISTENCY_VECTORS(longlong, long long)
CONSISTENCY_VECTORS(ulonglong, unsigned long long)
CONSISTENCY_VECTORS(float, float)
CONSISTENCY_VECTORS(double, double)
#undef CONSISTENCY_VECTORS

// The simulator has no caches for these to steer.
#define CONSISTENCY_LOAD(name)                  \
  template <class T>                            \
  CONSISTENCY_INLINE T name(const T* address) { \
    return *address;                            \
  }
#define CONSISTENCY_STORE(name)                                             \
  template <class T>                                                        \
  CONSISTENCY_INLINE void name(T* address, std::type_identity_t<T> value) { \
    *address = value;                                                       \
  }
CONSISTENCY_LOAD(__ldg)
CONSISTENCY_LOAD(__ldca)
CONSISTENCY_LOAD(__ldcg)
CONSISTENCY_LOAD(__ldcs)
CONSISTENCY_LOAD(__ldlu)
CONSISTENCY_LOAD(__ldcv)
CONSISTENCY_STORE(__stwb)
CONSISTENCY_STORE(__stcg)
CONSISTENCY_STORE(__stcs)
CONSISTENCY_STORE(__stwt)
#undef CONSISTENCY_LOAD
#undef CONSISTENCY_STORE
