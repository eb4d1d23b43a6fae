#include "libconsistency/io/formats.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/tensor_files.hpp"

void consistency::fuzz::read(std::string_view bytes) { read_tensor_file(bytes, io::open_npy); }
