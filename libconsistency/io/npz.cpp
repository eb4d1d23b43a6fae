#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <array>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/formats.hpp"

namespace consistency::io {
namespace {

constexpr std::string_view member_suffix = ".npy";

class NpzFile final : public TensorFile {
 public:
  explicit NpzFile(const std::filesystem::path& path) : path_(path.string()) {
    size_of_file(path);  // For its clearer message about a missing file.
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
    Names sorted = names;
    std::ranges::sort(sorted);
    if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
      reject(path_, fmt::format("holds two tensors called \"{}\"", *twice));
    return names;
  }

 private:
  Entry locate(const std::string& name) override {
    const std::string source = fmt::format("{} in {}", name, path_);
    const std::string member_name = name + std::string(member_suffix);
    zip_stat_t facts;
    zip_file_t* const opened = zip_stat(archive_.get(), member_name.c_str(), 0, &facts) == 0
                                   ? zip_fopen_index(archive_.get(), facts.index, 0)
                                   : nullptr;
    if (opened == nullptr)
      reject(source, fmt::format("cannot be read: {}", zip_strerror(archive_.get())));

    // It inflates no more than is asked for, whatever the member would grow to.
    const auto next = [member = std::shared_ptr<zip_file_t>(opened, zip_fclose),
                       source](std::uint64_t count) {
      std::string bytes;
      std::array<char, 1 << 16> piece;
      while (bytes.size() < count) {
        const zip_int64_t got =
            zip_fread(member.get(), piece.data(), std::min(piece.size(), count - bytes.size()));
        if (got < 0) reject(source, fmt::format("is damaged: {}", zip_file_strerror(member.get())));
        if (got == 0) break;
        bytes.append(piece.data(), got);
      }
      return bytes;
    };
    return locate_npy(next, facts.size, source);
  }

  std::string path_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

}  // namespace

std::unique_ptr<TensorFile> open_npz(const std::filesystem::path& path) {
  return std::make_unique<NpzFile>(path);
}

}  // namespace consistency::io
