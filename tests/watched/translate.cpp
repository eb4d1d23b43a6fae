// usage: translate FILE. Rewrites preprocessed CUDA in place.

#include "cuda/source/translate.hpp"

#include "libconsistency/io/bytes.hpp"

int main(int argc, char** argv) try {
  using namespace consistency;
  if (argc != 2) return 2;
  io::write_file(argv[1], cuda::source::translate(io::read_file(argv[1])));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
