#include "libconsistency/core/dtype.hpp"

#include <algorithm>
#include <cstring>

#include "libconsistency/core/text.hpp"

namespace consistency {

static_assert(std::ranges::all_of(dtype_table,
                                  [](const DTypeInfo& row) { return &info_of(row.dtype) == &row; }),
              "the table's rows must be in the order of DType");

double stored_value(DType dtype, double value) {
  return with_type(dtype,
                   [value]<class T>(T) { return static_cast<double>(static_cast<T>(value)); });
}

double value_of_bits(DType dtype, std::uint32_t bits) {
  if (is_nibble(dtype)) bits = dtype == DType::i4 ? ((bits & 15) ^ 8) - 8 : bits & 15;
  return with_type(dtype, [bits]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), &bits, std::min(sizeof element, sizeof bits));
    return static_cast<double>(element);
  });
}

std::uint32_t bits_of_value(DType dtype, double value) {
  std::uint32_t bits = 0;
  with_type(dtype, [&]<class T>(T) {
    const auto element = static_cast<T>(value);
    std::memcpy(&bits, &element, std::min(sizeof element, sizeof bits));
  });
  return is_nibble(dtype) ? bits & 15 : bits;
}

std::optional<DType> parse_dtype(std::string_view text) {
  std::string word = lowercase(trim(text));
  // A bare "float" means f32, as in C and PyTorch. NumPy's `float` is Python's, which is f64.
  if (word == "np.float" || word == "numpy.float") return DType::f64;
  for (const std::string_view library : {"np.", "numpy.", "torch.", "jnp.", "tf."}) {
    if (word.starts_with(library)) word.erase(0, library.size());
  }
  for (const DTypeInfo& row : dtype_table) {
    if (!word.empty() && std::ranges::count(row.spellings, word) > 0) return row.dtype;
  }
  return std::nullopt;
}

}  // namespace consistency
