#include "libconsistency/io/encoding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "libconsistency/io/bytes.hpp"

namespace consistency::io {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Where the file holds the element whose row-major offset is `i`.
Index stored_offset(Index i, const Encoding& encoding) {
  if (!encoding.column_major) return i;
  Index offset = 0;
  for (auto size = encoding.shape.rbegin(); size != encoding.shape.rend(); ++size) {
    offset = offset * *size + i % *size;
    i /= *size;
  }
  return offset;
}

double integer_value(std::uint64_t bits, const Encoding& encoding) {
  if (!encoding.is_signed) return static_cast<double>(bits);
  const std::size_t unused = 64 - 8 * encoding.element_bytes;
  return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
}

}  // namespace

void check_length(std::uint64_t length, const Encoding& encoding, const std::string& source) {
  const std::uint64_t needed = element_count(encoding.shape) * encoding.element_bytes;
  if (length == needed) return;
  reject(source, fmt::format("{}: shape {} needs {} bytes of data, and there are {}",
                             length < needed ? "is cut off" : "is too long",
                             shape_text(encoding.shape), needed, length));
}

SharedTensor decode(std::string_view bytes, const Encoding& encoding, const std::string& source) {
  check_length(bytes.size(), encoding, source);
  const std::size_t width = encoding.element_bytes;
  Tensor tensor(encoding.dtype.value_or(DType::f64), encoding.shape);
  for (Index i = 0; i < tensor.size(); ++i) {
    std::uint64_t bits = little_endian(bytes.substr(stored_offset(i, encoding) * width, width));
    if (encoding.big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * width);
    if (encoding.dtype && is_float(*encoding.dtype)) {
      std::memcpy(tensor.view().as<std::byte>() + i * width, &bits, width);
    } else {
      tensor.set(i, integer_value(bits, encoding));
    }
  }
  return share(std::move(tensor));
}

}  // namespace consistency::io
