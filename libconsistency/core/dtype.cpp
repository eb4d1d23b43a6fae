#include "libconsistency/core/dtype.hpp"

#include <algorithm>

#include "libconsistency/core/text.hpp"

namespace consistency {

static_assert(std::ranges::all_of(dtype_table,
                                  [](const DTypeInfo& row) { return &info_of(row.dtype) == &row; }),
              "the table's rows must be in the order of DType");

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
