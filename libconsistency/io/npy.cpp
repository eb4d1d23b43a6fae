#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/encoding.hpp"
#include "libconsistency/io/formats.hpp"
#include "libconsistency/io/limits.hpp"

namespace consistency::io {
namespace {

/// NumPy reads at most 10,000 by default.
constexpr std::uint64_t max_npy_header_bytes = 1 << 16;

/// A header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class Header {
 public:
  Header(std::string_view text, const std::string& source) : text_(text), source_(source) {}

  Encoding encoding() const {
    const Shape sizes = shape();
    const std::string_view order = after_key("fortran_order");
    if (!order.starts_with("True") && !order.starts_with("False"))
      reject(source_, "has a malformed fortran_order in its header");
    const std::string_view quoted = after_key("descr");
    if (!quoted.starts_with('\'') && !quoted.starts_with('"')) {
      reject(source_, "holds a structured array. Save each field as an array of its own");
    }
    const std::string_view type = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
    Encoding encoding = element_encoding(type);
    encoding.shape = sizes;
    encoding.column_major = order.starts_with("True");
    encoding.big_endian = type[0] == '>';
    return encoding;
  }

 private:
  Encoding element_encoding(std::string_view type) const {
    // NumPy saves the types of ml_dtypes as so many bytes, but for e5m2.
    static const std::map<std::string_view, DType> dtypes{
        {"f8", DType::f64},  {"f4", DType::f32},  {"f2", DType::f16}, {"b1", DType::boolean},
        {"f1", DType::e5m2}, {"V2", DType::bf16}, {"V1", DType::raw}};
    const auto has = [&](std::size_t at, std::string_view letters) {
      return type.size() == 3 && letters.find(type[at]) != std::string_view::npos;
    };
    if (has(0, "<>=|") && has(1, "iu") && has(2, "1248"))
      return Encoding::of_integers(type[2] - '0', type[1] == 'i');
    if (!has(0, "<>=|") || !dtypes.contains(type.substr(1)))
      reject(source_,
             fmt::format("has the NumPy type '{}', which is no float, integer or boolean", type));
    const DType dtype = dtypes.at(type.substr(1));
    return {{}, size_of(dtype), dtype};
  }

  std::string_view after_key(std::string_view key) const {
    const std::size_t colon = text_.find(':', text_.find(key));
    if (colon == std::string_view::npos)
      reject(source_, fmt::format("has no '{}' in its header", key));
    return trim(text_.substr(colon + 1));
  }

  Shape shape() const {
    std::string_view rest = after_key("shape");
    if (!rest.starts_with('(')) reject(source_, "has a malformed shape in its header");
    Shape shape;
    rest.remove_prefix(1);
    while (!(rest = trim(rest)).starts_with(')')) {
      Index size = -1;
      const char* const end = std::from_chars(rest.data(), rest.data() + rest.size(), size).ptr;
      if (size < 0) reject(source_, "has a malformed shape in its header");
      shape.push_back(size);
      rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of("L ,", end - rest.data())));
    }
    if (const std::string limit = limit_passed_by(shape); !limit.empty())
      reject(source_, fmt::format("has too large a shape in its header: the limit is {}", limit));
    return shape;
  }

  std::string_view text_;
  const std::string& source_;
};

class NpyFiles final : public TensorFile {
 public:
  explicit NpyFiles(std::map<std::string, std::filesystem::path> paths)
      : paths_(std::move(paths)) {}

  Names names() const override {
    Names names;
    for (const auto& [name, path] : paths_) names.push_back(name);
    return names;
  }

 private:
  Entry locate(const std::string& name) override {
    const std::filesystem::path& path = paths_.at(name);
    const std::uint64_t size = size_of_file(path);
    return locate_npy(bytes_of_file(path, 0, UINT64_MAX), size, path.string());
  }

  std::map<std::string, std::filesystem::path> paths_;
};

}  // namespace

TensorFile::Entry locate_npy(const NextBytes& next, std::uint64_t size, const std::string& source) {
  constexpr std::string_view magic = "\x93NUMPY";
  if (!magic.starts_with(next(magic.size()))) reject(source, "is not in the .npy format");
  std::uint64_t position = magic.size();
  const auto take = [&](std::uint64_t count) {
    std::string bytes = next(count);
    position += count;
    if (bytes.size() < count || position > size) reject(source, "is cut off within its header");
    return bytes;
  };
  const int version = static_cast<unsigned char>(take(2).front());
  if (version < 1 || version > 3)
    reject(source,
           fmt::format("has version {} of the .npy format, and 1 to 3 can be read", version));
  const std::uint64_t length = little_endian(take(version == 1 ? 2 : 4));
  if (length > max_npy_header_bytes)
    reject(source, fmt::format("claims a header of {} bytes, and the limit is 64 KiB", length));
  const Encoding encoding = Header(take(length), source).encoding();
  return {source, encoding, size - position, next};
}

std::unique_ptr<TensorFile> open_npy(const std::filesystem::path& path) {
  return std::make_unique<NpyFiles>(std::map<std::string, std::filesystem::path>{{"", path}});
}

std::unique_ptr<TensorFile> open_npy_folder(const std::filesystem::path& path) {
  std::map<std::string, std::filesystem::path> paths;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().extension() == ".npy") paths[entry.path().stem().string()] = entry.path();
  }
  if (error) reject(path.string(), "cannot be read: " + error.message());
  return std::make_unique<NpyFiles>(std::move(paths));
}

}  // namespace consistency::io
