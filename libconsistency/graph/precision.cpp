#include "libconsistency/graph/precision.hpp"

#include <algorithm>

namespace consistency {

std::vector<DType> storage_dtypes(const Program& program, const Precision& precision) {
  std::vector<DType> dtypes;
  for (const TensorInfo& tensor : program.tensors) {
    const auto id = static_cast<TensorId>(dtypes.size());
    const auto chosen = precision.input_dtypes.find(tensor.name);
    if (tensor.stored_like != no_tensor) {
      dtypes.push_back(dtypes[tensor.stored_like]);
    } else if (chosen != precision.input_dtypes.end() &&
               std::ranges::count(program.inputs, id) > 0) {
      dtypes.push_back(chosen->second);
    } else {
      dtypes.push_back(tensor.full_precision ? wider(precision.dtype, DType::f32)
                                             : precision.dtype);
    }
  }
  return dtypes;
}

}  // namespace consistency
