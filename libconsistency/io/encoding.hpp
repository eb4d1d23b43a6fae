#pragma once

#include <optional>
#include <string_view>

#include "libconsistency/core/tensor.hpp"

namespace consistency::io {

/// How a file lays out one tensor.
struct Encoding {
  Shape shape;
  std::size_t element_bytes = 0;
  std::optional<DType> dtype = {};  ///< None for integers.
  bool is_signed = false;
  bool big_endian = false;
  bool column_major = false;
};

/// Throws BadInput, naming `source`, unless `length` bytes are exactly what the encoding needs.
void check_length(std::uint64_t length, const Encoding& encoding, const std::string& source);

/// Converts a file's bytes to a tensor, after calling `check_length`.
SharedTensor decode(std::string_view bytes, const Encoding& encoding, const std::string& source);

}  // namespace consistency::io
