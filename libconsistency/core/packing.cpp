#include "libconsistency/core/packing.hpp"

#include <fmt/format.h>

#include "libconsistency/core/error.hpp"

namespace consistency {
namespace {

/// The byte in which a Tensor holds the element with these bits.
std::uint8_t held_as(DType dtype, unsigned bits) {
  if (dtype == DType::i4) return static_cast<std::uint8_t>(((bits & 15) ^ 8) - 8);
  return static_cast<std::uint8_t>(is_nibble(dtype) ? bits & 15 : bits);
}

std::uint8_t* bytes_of(const Tensor& tensor) { return tensor.view().as<std::uint8_t>(); }

}  // namespace

Shape packed_shape(Shape shape, std::string_view tensor) {
  if (shape.empty() || shape.back() % 2 != 0)
    throw CannotTest(
        fmt::format("{} has two elements in a byte, so its last size must be even", tensor));
  shape.back() /= 2;
  return shape;
}

SharedTensor packed(const Tensor& nibbles) {
  Tensor bytes(DType::u8, packed_shape(nibbles.shape(), "a tensor"));
  const std::uint8_t* const from = bytes_of(nibbles);
  for (Index i = 0; i < bytes.size(); ++i)
    bytes_of(bytes)[i] = static_cast<std::uint8_t>((from[2 * i] & 15) | from[2 * i + 1] << 4);
  return share(std::move(bytes));
}

SharedTensor unpacked(const Tensor& bytes, DType dtype) {
  Shape shape = bytes.shape().empty() ? Shape{1} : bytes.shape();
  shape.back() *= 2;
  Tensor nibbles(dtype, shape);
  for (Index i = 0; i < nibbles.size(); ++i)
    bytes_of(nibbles)[i] = held_as(dtype, bytes_of(bytes)[i / 2] >> i % 2 * 4);
  return share(std::move(nibbles));
}

SharedTensor reinterpreted(const Tensor& bytes, DType dtype) {
  Tensor elements(dtype, bytes.shape());
  for (Index i = 0; i < elements.size(); ++i)
    bytes_of(elements)[i] = held_as(dtype, bytes_of(bytes)[i]);
  return share(std::move(elements));
}

}  // namespace consistency
