#pragma once

#include <cstddef>
#include <string>

#include "libconsistency/core/shape.hpp"

// Limits on the size of specs and other input files. docs/spec.md states each of these.
namespace consistency {
namespace limits {

inline constexpr std::size_t nesting = 64;
inline constexpr std::size_t rank = 32;
/// The most values in any JSON text. Each takes some 200 bytes.
inline constexpr std::size_t json_values = 4'000'000;

inline constexpr std::size_t spec_bytes = 16 << 20;
inline constexpr std::size_t spec_values = 1'000'000;
/// The most entries in one object or list. An input's values and a matrix's lists are exempt.
inline constexpr std::size_t members = 2'000;
inline constexpr std::size_t cases = 100'000;
/// The memory that all the cases of a file take, before any tensor is drawn.
inline constexpr std::size_t bytes_of_cases = 1 << 30;
/// The most nodes in a graph. Each step of an optimizer counts as one.
inline constexpr std::size_t nodes = 10'000;

}  // namespace limits

/// The limit that `shape` exceeds, as "32 axes" or "2^40 elements". Empty if it exceeds neither.
std::string limit_passed_by(Shape shape);

}  // namespace consistency
