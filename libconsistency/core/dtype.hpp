#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "libconsistency/core/float_format.hpp"
#include "libconsistency/core/small_codes.hpp"
#include "libconsistency/core/small_float.hpp"

namespace consistency {

/// The type of a tensor's elements. The order means nothing. A new one needs a row in
/// `dtype_table` and a case in `with_type`.
enum class DType {
  // clang-format off
  f64, f32, f16, bf16, e4m3, e5m2, i64, boolean, i32, i16, i8, u8, i4, u4, e2m1, e8m0,
  // clang-format on
  raw,  ///< The bytes of a file that does not say what they are. No program has it.
};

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

inline constexpr std::array<DTypeInfo, 17> dtype_table = [] {
  using enum DType;
  using enum DTypeInfo::Kind;
  // clang-format off
  return std::array<DTypeInfo, 17>{{
    {f64,     computing_float, 8, {53, -1022, 1023}, 0xfff5a5a5a5a5a5a5, 2,  "F64",     "F64",  {"f64", "float64", "fp64", "double"}},
    {f32,     computing_float, 4, {24, -126, 127},   0xffa5a5a5,         2,  "F32",     "F32",  {"f32", "float32", "fp32", "float"}},
    {f16,     computing_float, 2, {11, -14, 15},     0xfda5,             2,  "F16",     "F16",  {"f16", "float16", "fp16", "half"}},
    {bf16,    computing_float, 2, {8, -126, 127},    0xffa5,             4,  "BF16",    "BF16", {"bf16", "bfloat16", "bfp16", "bfloat"}},
    {e4m3,    storage_float,   1, {4, -6, 8, false}, 0xff,               10, "F8_E4M3", "Byte", {"e4m3", "float8_e4m3fn", "fp8_e4m3", "f8_e4m3"}},
    {e5m2,    storage_float,   1, {3, -14, 15},      0xff,               12, "F8_E5M2", "Byte", {"e5m2", "float8_e5m2", "fp8_e5m2", "f8_e5m2"}},
    {i64,     whole,           8, {53, -1022, 1023}, 0xfff5a5a5a5a5a5a5, 0,  "I64",     "I64",  {"i64", "int64", "s64", "long"}},
    {boolean, whole,           1, {53, -1022, 1023}, 0xff,               6,  "BOOL",    "Bool", {"bool", "bool", "boolean", "bool_", "i1"}},
    {i32,     whole,           4, {53, -1022, 1023}, 0xa5a5a5a5,         0,  "I32",     "I32",  {"i32", "int32", "s32"}},
    {i16,     whole,           2, {53, -1022, 1023}, 0xa5a5,             0,  "I16",     "I16",  {"i16", "int16", "s16", "short"}},
    {i8,      whole,           1, {53, -1022, 1023}, 0xa5,               0,  "I8",      "I8",   {"i8", "int8", "s8"}},
    {u8,      whole,           1, {53, -1022, 1023}, 0xa5,               1,  "U8",      "Byte", {"u8", "uint8"}},
    {i4,      whole,           1, {53, -1022, 1023}, 0xa5,               0,  "I8",      "Byte", {"i4", "int4", "s4"}},
    {u4,      whole,           1, {53, -1022, 1023}, 0xa5,               1,  "I8",      "Byte", {"u4", "uint4"}},
    {e2m1,    storage_float,   1, {2, 0, 2},         0xa5,               17, "F4",      "Byte", {"e2m1", "float4_e2m1fn", "fp4_e2m1", "float4_e2m1fn_x2", "fp4"}},
    {e8m0,    storage_float,   1, {1, -127, 127},    0xff,               14, "F8_E8M0", "Byte", {"e8m0", "float8_e8m0fnu", "fp8_e8m0", "ue8m0"}},
    {raw,     whole,           1, {53, -1022, 1023}, 0xa5,               1,  "U8",      "Byte", {"Raw bytes"}},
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
constexpr bool is_fp8(DType dtype) { return dtype == DType::e4m3 || dtype == DType::e5m2; }
/// Two go into a byte, outside this program.
constexpr bool is_nibble(DType dtype) {
  return dtype == DType::i4 || dtype == DType::u4 || dtype == DType::e2m1;
}
/// Of eight bits or four, as quantised values are.
constexpr bool is_code(DType dtype) { return size_of(dtype) == 1 && dtype != DType::boolean; }
constexpr bool is_float_code(DType dtype) { return is_code(dtype) && is_float(dtype); }
/// Whether a tensor has it in every context or in none.
constexpr bool is_fixed_type(DType dtype) {
  return info_of(dtype).kind != DTypeInfo::Kind::computing_float && !is_fp8(dtype);
}
/// Whether no kernel would write its poison as a value.
constexpr bool has_spare_poison(DType dtype) {
  return (is_float(dtype) && !is_code(dtype)) || dtype == DType::i64 || dtype == DType::boolean;
}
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
    case DType::boolean: return body(bool{});
    case DType::i32: return body(SmallInt<std::int32_t>{});
    case DType::i16: return body(SmallInt<std::int16_t>{});
    case DType::i8: return body(SmallInt<std::int8_t>{});
    case DType::i4: return body(SmallInt<std::int8_t, 4>{});
    case DType::u4: return body(SmallInt<std::uint8_t, 4>{});
    case DType::e2m1: return body(E2M1{});
    case DType::e8m0: return body(E8M0{});
    default: return body(SmallInt<std::uint8_t>{});
  }
}

/// The dtype of float or double, the two types that kernels compute in.
template <std::floating_point A>
inline constexpr DType dtype_of = std::is_same_v<A, double> ? DType::f64 : DType::f32;

/// What `dtype` makes of `value`.
double stored_value(DType dtype, double value);

/// Whether `dtype` stores `value` unchanged.
inline bool holds(DType dtype, double value) {
  return (dtype == DType::f32 ? static_cast<float>(value) : stored_value(dtype, value)) == value;
}

/// The ends of its finite range, for any dtype but i64 and bool.
inline double highest_in(DType dtype) {
  return is_float(dtype) ? format_of(dtype).largest() : stored_value(dtype, 0x1p53);
}
inline double lowest_in(DType dtype) {
  return is_float(dtype) ? -format_of(dtype).largest() : stored_value(dtype, -0x1p53);
}

/// An element's bits are the low ones. For a dtype of 32 bits or fewer.
double value_of_bits(DType dtype, std::uint32_t bits);
std::uint32_t bits_of_value(DType dtype, double value);

}  // namespace consistency
