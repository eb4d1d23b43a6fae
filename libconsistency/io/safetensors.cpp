#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/encoding.hpp"
#include "libconsistency/io/formats.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency::io {
namespace {

/// The format's own limit.
constexpr std::uint64_t max_header_bytes = 100'000'000;

Encoding element_encoding(const Json& type) {
  for (const std::size_t bytes : {1, 2, 4, 8}) {
    for (const char sign : {'I', 'U'}) {
      if (type.as_text() == fmt::format("{}{}", sign, 8 * bytes))
        return Encoding::of_integers(bytes, sign == 'I');
    }
  }
  const auto* const row =
      std::ranges::find(dtype_table, type.as_text(), &DTypeInfo::safetensors_name);
  if (row == dtype_table.end())
    type.fail(fmt::format("{} cannot be read. Save it as F32.", type.as_text()));
  return {.shape = {},
          .element_bytes = row->bytes,
          .dtype = row->dtype,
          .is_packed = is_nibble(row->dtype)};
}

Encoding encoding_of(const Json& entry) {
  Encoding encoding = element_encoding(entry.require("dtype", "Save the file again."));
  encoding.shape = entry.require("shape", "Save the file again.").as_shape();
  if (encoding.is_packed && (encoding.shape.empty() || encoding.shape.back() % 2 != 0))
    entry.fail("two of its elements share a byte, so its last size must be even.");
  return encoding;
}

/// An 8-byte length, a JSON header of that length, then every tensor's bytes.
class SafetensorsFile final : public TensorFile {
 public:
  explicit SafetensorsFile(std::filesystem::path path)
      : path_(std::move(path)), size_(size_of_file(path_)) {
    const std::string prefix = read_file(path_, 0, 8);
    const std::uint64_t length = little_endian(prefix);
    if (length > max_header_bytes) reject(path_.string(), "is not in the safetensors format");
    const std::string text = read_file(path_, prefix.size(), length);
    if (prefix.size() < 8 || text.size() < length)
      reject(path_.string(), "is cut off within its header");
    header_ = parse_json(text, path_.string());
    data_start_ = 8 + length;
  }

  Names names() const override {
    Names names = header_.keys();
    std::erase(names, "__metadata__");
    return names;
  }

 private:
  Entry locate(const std::string& name) override {
    const Json& entry = header_.require(name, "Save the file again.");
    const Json& offsets = entry.require("data_offsets", "Save the file again.");
    if (offsets.as_list().size() != 2) offsets.fail("expected a start and an end.");
    const Index begin = offsets.as_list()[0].as_integer(0);
    const Index end = offsets.as_list()[1].as_integer(begin);
    const std::uint64_t start = std::min(size_, data_start_ + begin);
    const std::uint64_t stored = std::min(size_, data_start_ + end) - start;
    return {fmt::format("{} in {}", name, path_.string()), encoding_of(entry), stored,
            bytes_of_file(path_, start, start + stored)};
  }

  std::filesystem::path path_;
  std::uint64_t size_;
  Json header_;
  std::uint64_t data_start_;
};

}  // namespace

std::unique_ptr<TensorFile> open_safetensors(const std::filesystem::path& path) {
  return std::make_unique<SafetensorsFile>(path);
}

std::string as_safetensors(const std::map<std::string, const Tensor*>& tensors) {
  static_assert(std::endian::native == std::endian::little);
  nlohmann::json entries = nlohmann::json::object();
  std::string data;
  // With the widest first, each tensor is aligned, so that a reader can map it.
  for (const std::size_t bytes : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (size_of(tensor->dtype()) != bytes) continue;
      // Unpacked, since a row may be odd.
      const SharedTensor saved = stored_as(
          {SharedTensor(), tensor}, tensor->dtype() == DType::e2m1 ? DType::e4m3 : tensor->dtype());
      const View view = saved->view();
      entries[name] = {{"dtype", info_of(view.dtype).safetensors_name},
                       {"shape", saved->shape()},
                       {"data_offsets", {data.size(), data.size() + view.bytes()}}};
      data.append(view.as<char>(), view.bytes());
    }
  }
  std::string header = entries.dump();
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  return std::string(length.begin(), length.end()) + header + data;
}

}  // namespace consistency::io
