#include "libconsistency/io/safetensors_writer.hpp"

#include <array>
#include <bit>
#include <nlohmann/json.hpp>

namespace consistency::io {

std::string as_safetensors(const std::map<std::string, const Tensor*>& tensors) {
  static_assert(std::endian::native == std::endian::little);
  nlohmann::json entries = nlohmann::json::object();
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const View view = tensor->view();
    entries[name] = {{"dtype", info_of(view.dtype).safetensors_name},
                     {"shape", tensor->shape()},
                     {"data_offsets", {data.size(), data.size() + view.bytes()}}};
    data.append(view.as<char>(), view.bytes());
  }
  const std::string header = entries.dump();
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  return std::string(length.begin(), length.end()) + header + data;
}

}  // namespace consistency::io
