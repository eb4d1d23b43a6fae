#include "cuda/ptx/kernel.hpp"
#include "tests/fuzz/target.hpp"

void consistency::fuzz::read(std::string_view bytes) {
  using namespace cuda::ptx;
  // A variable may be as large as a device's memory, which a fuzzer does not have.
  for (const auto& [name, variable] : parse_module(bytes).variables) {
    if (variable.bytes > 1 << 20) return;
  }
  Machine machine{usual_architecture, cuda::checks::Watcher({})};
  Image image{std::string(bytes), machine};
  for (const auto& [name, function] : image.syntax().functions) image.kernel(name);
}
