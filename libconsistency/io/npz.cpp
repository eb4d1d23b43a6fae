#include <fmt/core.h>
#include <zip.h>

#include <array>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/formats.hpp"

namespace consistency::io {
namespace {

constexpr std::string_view member_suffix = ".npy";

class NpzFile final : public TensorFile {
 public:
  explicit NpzFile(const std::filesystem::path& path) : path_(path.string()) {
    read_file(path, 0, 1);  // For its clearer message about a missing file.
    int code = 0;
    archive_.reset(zip_open(path_.c_str(), ZIP_RDONLY, &code));
    if (!archive_) reject(path_, "is cut off, or is not the ZIP archive that an .npz file must be");
  }

  Names names() const override {
    Names names;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      const char* const member = zip_get_name(archive_.get(), i, 0);
      const std::string_view name = member == nullptr ? "" : member;
      if (name.ends_with(member_suffix))
        names.emplace_back(name.substr(0, name.size() - member_suffix.size()));
    }
    return names;
  }

  SharedTensor read(const std::string& name) override {
    const std::string source = fmt::format("{} in {}", name, path_);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
        zip_fopen(archive_.get(), (name + std::string(member_suffix)).c_str(), 0), zip_fclose);
    if (!member) reject(source, fmt::format("cannot be read: {}", zip_strerror(archive_.get())));

    std::string bytes;
    std::array<char, 1 << 16> piece;
    while (const zip_int64_t count = zip_fread(member.get(), piece.data(), piece.size())) {
      if (count < 0) reject(source, fmt::format("is damaged: {}", zip_file_strerror(member.get())));
      bytes.append(piece.data(), count);
    }
    return parse_npy(bytes, source);
  }

 private:
  std::string path_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

}  // namespace

std::unique_ptr<TensorFile> open_npz(const std::filesystem::path& path) {
  return std::make_unique<NpzFile>(path);
}

}  // namespace consistency::io
