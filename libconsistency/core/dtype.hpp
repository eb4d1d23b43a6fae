#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

#include "libconsistency/core/small_float.hpp"

namespace consistency {

/// The floats are ordered from the most significant digits to the fewest.
enum class DType { f64, f32, f16, bf16, e4m3, e5m2, i64, boolean };

/// Those that a context computes in. The others are for inputs alone.
inline constexpr std::array context_dtypes{DType::f64, DType::f32, DType::f16, DType::bf16};

constexpr bool is_float(DType dtype) { return dtype < DType::i64; }
constexpr bool is_fp8(DType dtype) { return dtype == DType::e4m3 || dtype == DType::e5m2; }
constexpr bool is_narrower(DType a, DType b) { return a > b; }
constexpr DType narrower(DType a, DType b) { return is_narrower(a, b) ? a : b; }
constexpr DType wider(DType a, DType b) { return is_narrower(a, b) ? b : a; }

std::string_view name_of(DType dtype);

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

/// Of a type that kernels compute in.
template <std::floating_point A>
inline constexpr DType dtype_of = std::is_same_v<A, double> ? DType::f64 : DType::f32;

inline std::size_t size_of(DType dtype) {
  constexpr std::array<std::uint8_t, 8> sizes{8, 4, 2, 2, 1, 1, 8, 1};
  return sizes[static_cast<std::size_t>(dtype)];
}

}  // namespace consistency
