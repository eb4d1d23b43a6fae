#include "libconsistency/graph/precision.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace consistency {

std::vector<Freedom> Freedoms::list() const {
  std::vector<Freedom> members;
  for (const FreedomInfo& row : freedom_table) {
    if (has(row.freedom)) members.push_back(row.freedom);
  }
  return members;
}

Names Freedoms::names() const {
  Names names;
  for (const Freedom freedom : list()) names.emplace_back(name_of(freedom));
  return names;
}

std::string name_of(const Precision& precision) {
  std::string name(name_of(precision.dtype));
  if (precision.accumulate != Precision::usual_for(precision.dtype).accumulate)
    name += fmt::format(" accumulate={}", name_of(precision.accumulate));
  if (precision.tf32) name += " tf32";
  if (precision.flush_subnormals) name += " flush_subnormals";
  for (const auto& [key, freedoms] : precision.unusual_freedoms())
    name += fmt::format(" {}={}", key, fmt::join(freedoms, ","));
  for (const auto& [input, dtype] : precision.input_dtypes)
    name += fmt::format(" {}={}", input, name_of(dtype));
  return name;
}

std::map<std::string, Names> Precision::unusual_freedoms() const {
  std::map<std::string, Names> lists{{"allow", (freedoms - Freedoms::defaults()).names()},
                                     {"forbid", (Freedoms::defaults() - freedoms).names()}};
  std::erase_if(lists, [](const auto& list) { return list.second.empty(); });
  return lists;
}

std::vector<DType> storage_dtypes(const Program& program, const Precision& precision) {
  std::vector<DType> dtypes;
  for (const TensorInfo& tensor : program.tensors) {
    const auto id = static_cast<TensorId>(dtypes.size());
    const auto chosen = precision.input_dtypes.find(tensor.name);
    if (tensor.dtype) {
      dtypes.push_back(*tensor.dtype);
    } else if (tensor.stored_like != no_tensor) {
      const DType like = dtypes[tensor.stored_like];
      dtypes.push_back(can_compute_in(like) ? like : precision.dtype);
    } else if (chosen != precision.input_dtypes.end() &&
               (tensor.full_precision || program.custom ||
                std::ranges::count(program.inputs, id) > 0)) {
      dtypes.push_back(chosen->second);
    } else {
      dtypes.push_back(tensor.full_precision ? wider(precision.dtype, DType::f32)
                                             : precision.dtype);
    }
  }
  return dtypes;
}

Arithmetic arithmetic_of(const Node& node, const Precision& precision) {
  if (!node.arithmetic) return static_cast<const Arithmetic&>(precision);
  Arithmetic own = *node.arithmetic;
  own.tf32 |= precision.tf32;
  own.flush_subnormals |= precision.flush_subnormals;
  own.freedoms = precision.freedoms | (own.freedoms - Freedoms::defaults());
  return own;
}

}  // namespace consistency
