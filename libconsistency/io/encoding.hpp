#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "libconsistency/core/tensor.hpp"

namespace consistency::io {

/// How a file lays out one tensor.
struct Encoding {
  Shape shape;
  std::size_t element_bytes = 0;
  std::optional<DType> dtype = {};  ///< None for an integer that no dtype has, which becomes f64.
  bool is_signed = false;
  bool big_endian = false;
  bool column_major = false;
  bool is_packed = false;  ///< Two elements share each byte.

  static Encoding of_integers(std::size_t bytes, bool is_signed);
};

/// Gives the next `count` bytes of a stream, or fewer at its end.
using NextBytes = std::function<std::string(std::uint64_t count)>;

/// Throws BadInput, naming `source`, unless `length` bytes are exactly what the encoding needs.
void check_length(std::uint64_t length, const Encoding& encoding, const std::string& source);

/// Reads a tensor from all of a stream, a piece at a time. Throws as `check_length` does.
SharedTensor decode(const NextBytes& next, const Encoding& encoding, const std::string& source);

}  // namespace consistency::io
