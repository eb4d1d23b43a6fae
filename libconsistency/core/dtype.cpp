#include "libconsistency/core/dtype.hpp"

#include <algorithm>
#include <string>

#include "libconsistency/core/text.hpp"

namespace consistency {
namespace {

/// In the order of DType. The first spelling is the project's own.
constexpr std::array<std::array<std::string_view, 4>, 8> spellings{{
    {"f64", "float64", "fp64", "double"},
    {"f32", "float32", "fp32", "float"},
    {"f16", "float16", "fp16", "half"},
    {"bf16", "bfloat16", "bfp16", "bfloat"},
    {"e4m3", "float8_e4m3fn", "fp8_e4m3", "f8_e4m3"},
    {"e5m2", "float8_e5m2", "fp8_e5m2", "f8_e5m2"},
    {"i64", "int64", "s64", "long"},
    {"bool", "boolean", "bool_", "i1"},
}};

const auto& spellings_of(DType dtype) { return spellings.at(static_cast<std::size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return spellings_of(dtype).front(); }

std::optional<DType> parse_dtype(std::string_view text) {
  std::string word = lowercase(trim(text));
  // A bare "float" is C's, as in PyTorch. NumPy's is Python's.
  if (word == "np.float" || word == "numpy.float") return DType::f64;
  for (const std::string_view library : {"np.", "numpy.", "torch.", "jnp.", "tf."}) {
    if (word.starts_with(library)) word.erase(0, library.size());
  }
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    if (std::ranges::count(spellings.at(i), word) > 0) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace consistency
