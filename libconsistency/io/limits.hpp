#pragma once

#include <cstddef>
#include <string>

#include "libconsistency/core/shape.hpp"

// What may be read. docs/spec.md states each of these.
namespace consistency {
namespace limits {

inline constexpr std::size_t nesting = 64;
inline constexpr std::size_t rank = 32;
/// In any JSON text. Each takes some 200 bytes.
inline constexpr std::size_t json_values = 4'000'000;

inline constexpr std::size_t spec_bytes = 16 << 20;
inline constexpr std::size_t spec_values = 1'000'000;
/// Of one object or list, other than an input's values and a matrix's lists.
inline constexpr std::size_t members = 2'000;
inline constexpr std::size_t cases = 100'000;
/// The memory that all the cases of a file take, before any tensor is drawn.
inline constexpr std::size_t bytes_of_cases = 1 << 30;
/// An optimizer is a node for each of its steps.
inline constexpr std::size_t nodes = 10'000;

}  // namespace limits

/// "32 axes" or "2^40 elements", or nothing for a shape within both limits.
std::string limit_passed_by(Shape shape);

}  // namespace consistency
