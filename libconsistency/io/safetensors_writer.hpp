#pragma once

#include <map>

#include "libconsistency/core/tensor.hpp"

namespace consistency::io {

/// The bytes of a .safetensors file that holds these tensors.
std::string as_safetensors(const std::map<std::string, const Tensor*>& tensors);

}  // namespace consistency::io
