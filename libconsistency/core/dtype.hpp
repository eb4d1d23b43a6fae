#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "libconsistency/core/float_format.hpp"
#include "libconsistency/core/small_float.hpp"

namespace consistency {

/// The type of a tensor's elements. The order means nothing. A new one needs a row in
/// `dtype_table` and a case in `with_type`.
enum class DType { f64, f32, f16, bf16, e4m3, e5m2, i64, boolean };

/// One row of `dtype_table`: everything about a dtype except its C++ type.
struct DTypeInfo {
  enum class Kind {
    computing_float,  ///< A context can compute in it.
    storage_float,    ///< Kernels widen it before they compute.
    whole,            ///< Integers and booleans, which are exact and have no gradient.
  };

  DType dtype;
  Kind kind;
  std::size_t bytes;
  /// The values that it holds. Whole numbers are judged as f64, which is exact up to 2^53.
  FloatFormat format;
  /// The bit pattern that marks unwritten memory. For floats of 16 bits or more it is a signalling
  /// NaN, which arithmetic never produces.
  std::uint64_t poison;
  std::uint8_t dlpack_code;
  std::string_view safetensors_name;
  std::string_view glue_name;  ///< Its element type in consistency/glue.hpp.
  /// Its names: ours first, then the one that NumPy and PyTorch use, then other common ones.
  std::array<std::string_view, 5> spellings;
};

inline constexpr std::array<DTypeInfo, 8> dtype_table = [] {
  using enum DType;
  using enum DTypeInfo::Kind;
  // clang-format off
  return std::array<DTypeInfo, 8>{{
    {f64,     computing_float, 8, {53, -1022, 1023}, 0xfff5a5a5a5a5a5a5, 2,  "F64",     "F64",  {"f64", "float64", "fp64", "double"}},
    {f32,     computing_float, 4, {24, -126, 127},   0xffa5a5a5,         2,  "F32",     "F32",  {"f32", "float32", "fp32", "float"}},
    {f16,     computing_float, 2, {11, -14, 15},     0xfda5,             2,  "F16",     "F16",  {"f16", "float16", "fp16", "half"}},
    {bf16,    computing_float, 2, {8, -126, 127},    0xffa5,             4,  "BF16",    "BF16", {"bf16", "bfloat16", "bfp16", "bfloat"}},
    {e4m3,    storage_float,   1, {4, -6, 8, false}, 0xff,               10, "F8_E4M3", "Byte", {"e4m3", "float8_e4m3fn", "fp8_e4m3", "f8_e4m3"}},
    {e5m2,    storage_float,   1, {3, -14, 15},      0xff,               12, "F8_E5M2", "Byte", {"e5m2", "float8_e5m2", "fp8_e5m2", "f8_e5m2"}},
    {i64,     whole,           8, {53, -1022, 1023}, 0xfff5a5a5a5a5a5a5, 0,  "I64",     "I64",  {"i64", "int64", "s64", "long"}},
    {boolean, whole,           1, {53, -1022, 1023}, 0xff,               6,  "BOOL",    "Bool", {"bool", "bool", "boolean", "bool_", "i1"}},
  }};
  // clang-format on
}();

constexpr const DTypeInfo& info_of(DType dtype) {
  return dtype_table[static_cast<std::size_t>(dtype)];
}

constexpr std::string_view name_of(DType dtype) { return info_of(dtype).spellings.front(); }
constexpr std::size_t size_of(DType dtype) { return info_of(dtype).bytes; }
constexpr FloatFormat format_of(DType dtype) { return info_of(dtype).format; }
constexpr bool is_float(DType dtype) { return info_of(dtype).kind != DTypeInfo::Kind::whole; }
constexpr bool is_fp8(DType dtype) { return is_float(dtype) && size_of(dtype) == 1; }
constexpr bool can_compute_in(DType dtype) {
  return info_of(dtype).kind == DTypeInfo::Kind::computing_float;
}

/// The dtypes that a context can have, widest first.
inline constexpr std::array context_dtypes{DType::f64, DType::f32, DType::f16, DType::bf16};

/// Whether `a` has fewer significant digits than `b`. So bf16 is narrower than f16.
constexpr bool is_narrower(DType a, DType b) { return format_of(a).digits < format_of(b).digits; }
constexpr DType narrower(DType a, DType b) { return is_narrower(a, b) ? a : b; }
constexpr DType wider(DType a, DType b) { return is_narrower(a, b) ? b : a; }

/// Takes the usual spellings too: "float32", "fp32", "half", "torch.bfloat16".
std::optional<DType> parse_dtype(std::string_view text);

/// Calls `body(T{})` with the C++ type that stores `dtype`.
template <class Body>
decltype(auto) with_type(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::f64: return body(double{});
    case DType::f32: return body(float{});
    case DType::f16: return body(F16{});
    case DType::bf16: return body(BF16{});
    case DType::e4m3: return body(E4M3{});
    case DType::e5m2: return body(E5M2{});
    case DType::i64: return body(std::int64_t{});
    default: return body(bool{});
  }
}

/// The dtype of float or double, the two types that kernels compute in.
template <std::floating_point A>
inline constexpr DType dtype_of = std::is_same_v<A, double> ? DType::f64 : DType::f32;

/// Whether `dtype` stores `value` unchanged.
inline bool holds(DType dtype, double value) {
  if (dtype == DType::f32) return static_cast<float>(value) == value;  // The common case, inlined.
  return with_type(
      dtype, [value]<class T>(T) { return static_cast<double>(static_cast<T>(value)) == value; });
}

}  // namespace consistency
