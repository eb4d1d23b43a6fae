#pragma once

#include "libconsistency/core/tensor.hpp"
#include "libconsistency/io/json.hpp"

// The dtypes that single tensors have in every context, and what those make of a file's bytes.
namespace consistency::spec {

/// That of a tensor's own "dtype", or else the first that a context's "dtypes" gives it and that no
/// context could vary. With `any_byte`, fp8 counts too.
std::optional<DType> stated_dtype(const Json& root, const std::string& tensor,
                                  bool any_byte = false);

/// The same for a custom operator's result, which may be named like an input that it replaces.
inline std::optional<DType> stated_result_dtype(const Json& root, const std::string& tensor) {
  const std::optional<DType> dtype = stated_dtype(root, tensor);
  return dtype && is_fixed_type(*dtype) ? dtype : std::nullopt;
}

/// A file's tensor, for one of `dtype`. Files have no type for most codes, and hold their bits as
/// bytes: NumPy's untyped ones an element each, and unsigned ones packed, if `may_be_packed`.
/// Fails at `place` where untyped bytes cannot be `dtype`.
SharedTensor decoded(const SharedTensor& saved, std::optional<DType> dtype, const Place& place,
                     bool may_be_packed = true);

}  // namespace consistency::spec
