#include "libconsistency/io/tensor_file.hpp"

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/formats.hpp"

namespace consistency {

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

}  // namespace consistency
