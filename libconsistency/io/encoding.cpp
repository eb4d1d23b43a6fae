#include "libconsistency/io/encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "libconsistency/core/packing.hpp"
#include "libconsistency/io/bytes.hpp"

namespace consistency::io {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The row-major offset of the file's element number `i`.
Index offset_of(Index i, const Encoding& encoding) {
  if (!encoding.column_major) return i;
  Index offset = 0;
  for (const Index size : encoding.shape) {
    offset = offset * size + i % size;
    i /= size;
  }
  return offset;
}

double integer_value(std::uint64_t bits, const Encoding& encoding) {
  if (!encoding.is_signed) return static_cast<double>(bits);
  const std::size_t unused = 64 - 8 * encoding.element_bytes;
  return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
}

void decode_piece(std::string_view bytes, Index first, const Encoding& encoding, Tensor& tensor) {
  const std::size_t width = encoding.element_bytes;
  const bool keeps_bits = encoding.dtype && encoding.dtype != DType::boolean;
  auto* const elements = tensor.view().as<std::byte>();
  if (keeps_bits && !encoding.big_endian && !encoding.column_major) {
    std::memcpy(elements + first * width, bytes.data(), bytes.size());
    return;
  }
  for (Index stored = first; !bytes.empty(); ++stored, bytes.remove_prefix(width)) {
    std::uint64_t bits = little_endian(bytes.substr(0, width));
    if (encoding.big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * width);
    const Index i = offset_of(stored, encoding);
    if (keeps_bits) {
      std::memcpy(elements + i * width, &bits, width);
    } else {
      tensor.set(i, integer_value(bits, encoding));
    }
  }
}

}  // namespace

Encoding Encoding::of_integers(std::size_t bytes, bool is_signed) {
  Encoding encoding{{}, bytes, {}, is_signed};
  if (bytes == 1) encoding.dtype = is_signed ? DType::i8 : DType::u8;
  if (is_signed && (bytes == 2 || bytes == 4))
    encoding.dtype = bytes == 2 ? DType::i16 : DType::i32;
  return encoding;
}

void check_length(std::uint64_t length, const Encoding& encoding, const std::string& source) {
  const std::uint64_t needed =
      element_count(encoding.shape) * encoding.element_bytes / (encoding.is_packed ? 2 : 1);
  if (length == needed) return;
  reject(source, fmt::format("{}: shape {} needs {} bytes of data, and there are {}",
                             length < needed ? "is cut off" : "is too long",
                             shape_text(encoding.shape), needed, length));
}

SharedTensor decode(const NextBytes& next, const Encoding& encoding, const std::string& source) {
  if (encoding.is_packed) {
    const Encoding of_bytes{packed_shape(encoding.shape, source), 1, DType::u8};
    return unpacked(*decode(next, of_bytes, source), encoding.dtype.value());
  }
  constexpr Index piece = 1 << 17;
  Tensor tensor(encoding.dtype.value_or(DType::f64), encoding.shape);
  for (Index first = 0; first < tensor.size(); first += piece) {
    const std::uint64_t length = std::min(piece, tensor.size() - first) * encoding.element_bytes;
    const std::string bytes = next(length);
    if (bytes.size() < length)
      check_length(first * encoding.element_bytes + bytes.size(), encoding, source);
    decode_piece(bytes, first, encoding, tensor);
  }
  // Asking for one more byte reaches the end of the stream, where libzip verifies the checksum.
  check_length(tensor.size() * encoding.element_bytes + next(1).size(), encoding, source);
  return share(std::move(tensor));
}

}  // namespace consistency::io
