#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

#include "libconsistency/core/half.hpp"

namespace consistency {

/// Ordered from the most significant digits to the fewest.
enum class DType { f64, f32, f16, bf16 };

inline constexpr std::array all_dtypes{DType::f64, DType::f32, DType::f16, DType::bf16};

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
    default: return body(BF16{});
  }
}

template <class T>
inline constexpr DType dtype_of = std::is_same_v<T, double>  ? DType::f64
                                  : std::is_same_v<T, float> ? DType::f32
                                  : std::is_same_v<T, F16>   ? DType::f16
                                                             : DType::bf16;

inline std::size_t size_of(DType dtype) {
  return with_type(dtype, [](auto element) { return sizeof element; });
}

}  // namespace consistency
