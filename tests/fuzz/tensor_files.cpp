#include "tests/fuzz/tensor_files.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace consistency::fuzz {

void read_tensor_file(std::string_view bytes, Opener open) {
  constexpr std::uint64_t memory = 16 << 20;
  static const int descriptor = memfd_create("tensors", 0);
  if (ftruncate(descriptor, 0) != 0 ||
      pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  const auto file = open("/proc/self/fd/" + std::to_string(descriptor));
  for (const std::string& name : file->names()) {
    if (file->read(name, memory)->shape() != file->shape(name)) std::abort();
  }
}

}  // namespace consistency::fuzz
