#include "libconsistency/io/tensor_file.hpp"

#include <fmt/format.h>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/formats.hpp"

namespace consistency {

io::NextBytes io::bytes_of_file(const std::filesystem::path& path, std::uint64_t first,
                                std::uint64_t end) {
  return [path, end, offset = std::make_shared<std::uint64_t>(first)](std::uint64_t count) {
    std::string bytes = read_file(path, *offset, std::min(count, end - *offset));
    *offset += bytes.size();
    return bytes;
  };
}

std::unique_ptr<TensorFile> TensorFile::open(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return io::open_npy_folder(path);
  const std::string extension = lowercase(path.extension().string());
  if (extension == ".safetensors") return io::open_safetensors(path);
  if (extension == ".npz") return io::open_npz(path);
  if (extension == ".npy") return io::open_npy(path);
  io::reject(path.string(),
             "is not a kind of tensor file that can be read. Use .safetensors, .npz, "
             ".npy or a folder of .npy files");
}

SharedTensor TensorFile::read(const std::string& name, std::uint64_t memory) {
  const Entry entry = locate(name);
  const io::Encoding& encoding = entry.encoding;
  io::check_length(entry.stored_bytes, encoding, entry.source);
  const std::uint64_t needed =
      element_count(encoding.shape) * size_of(encoding.dtype.value_or(DType::f64));
  if (needed > memory) {
    io::reject(entry.source,
               fmt::format("has shape {}, which takes {} of memory to read, and {} is left. Use a "
                           "smaller tensor, or raise --max-memory",
                           shape_text(encoding.shape), memory_text(static_cast<double>(needed)),
                           memory_text(static_cast<double>(memory))));
  }
  return io::decode(entry.next, encoding, entry.source);
}

}  // namespace consistency
