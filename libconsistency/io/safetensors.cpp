#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/encoding.hpp"
#include "libconsistency/io/formats.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency::io {
namespace {

/// The format's own limit.
constexpr std::uint64_t max_header_bytes = 100'000'000;

Encoding encoding_of(const Json& entry) {
  static const std::map<std::string, Encoding> types{{"F64", {{}, 8, DType::f64}},
                                                     {"F32", {{}, 4, DType::f32}},
                                                     {"F16", {{}, 2, DType::f16}},
                                                     {"BF16", {{}, 2, DType::bf16}},
                                                     {"I64", {{}, 8, {}, true}},
                                                     {"I32", {{}, 4, {}, true}},
                                                     {"I16", {{}, 2, {}, true}},
                                                     {"I8", {{}, 1, {}, true}},
                                                     {"U64", {{}, 8}},
                                                     {"U32", {{}, 4}},
                                                     {"U16", {{}, 2}},
                                                     {"U8", {{}, 1}},
                                                     {"F8_E4M3", {{}, 1, DType::e4m3}},
                                                     {"F8_E5M2", {{}, 1, DType::e5m2}},
                                                     {"BOOL", {{}, 1, DType::boolean}}};
  const Json& type = entry.require("dtype", "Save the file again.");
  const auto known = types.find(type.as_text());
  if (known == types.end())
    type.fail(fmt::format("{} cannot be read. Save it as F32.", type.as_text()));
  Encoding encoding = known->second;
  encoding.shape = entry.require("shape", "Save the file again.").as_shape();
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
            [this, start, stored] { return read_file(path_, start, stored); }};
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

}  // namespace consistency::io
