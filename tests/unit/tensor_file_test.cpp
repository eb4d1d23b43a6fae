#include "libconsistency/io/tensor_file.hpp"

#include <numeric>
#include <random>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {
namespace {

const std::vector<std::string> layouts{
    "f16.npy",        "big_endian_f32.npy", "fortran_big_endian_f64.npy", "i16.npy", "plain.npz",
    "compressed.npz", "bf16.safetensors"};

std::filesystem::path fixture(const std::string& name) {
  return source_path("tests/fixtures/layouts/" + name);
}

SharedTensor only_tensor(const std::filesystem::path& path) {
  const auto file = TensorFile::open(path);
  const Names names = file->names();
  return names.size() == 1 ? file->read(names.front()) : nullptr;
}

}  // namespace

TEST_CASE("every layout that NumPy and safetensors write gives the same tensor") {
  const std::string name = GENERATE(from_range(layouts));
  CAPTURE(name);
  std::vector<double> expected(24);
  std::iota(expected.begin(), expected.end(), -3);
  const SharedTensor tensor = only_tensor(fixture(name));
  REQUIRE(tensor);
  CHECK(tensor->shape() == Shape{2, 3, 4});
  CHECK(values_of(*tensor) == expected);
}

TEST_CASE("a file cut off anywhere is an error that names it") {
  const std::string name = GENERATE(from_range(layouts));
  const std::string bytes = io::read_file(fixture(name));
  const Scratch scratch;
  for (std::size_t length = 0; length < bytes.size(); ++length) {
    CAPTURE(name, length);
    REQUIRE_THROWS_WITH(only_tensor(scratch.write(name, bytes.substr(0, length))),
                        Catch::Contains(name) && Catch::Contains("cut off"));
  }
}

TEST_CASE("a damaged file gives a tensor or an error, and nothing worse") {
  const std::string name = GENERATE(from_range(layouts));
  const std::string bytes = io::read_file(fixture(name));
  const Scratch scratch;
  std::mt19937 random(4);
  int refused = 0;
  for (int attempt = 0; attempt < 300; ++attempt) {
    std::string damaged = bytes;
    damaged[random() % std::min<std::size_t>(damaged.size(), 140)] = "\0\xff-9(,'\"["[random() % 9];
    try {
      only_tensor(scratch.write(name, damaged));
    } catch (const BadInput&) {
      ++refused;
    }
  }
  CHECK(refused > 30);
}

TEST_CASE("a folder of .npy files names its tensors by file") {
  const auto folder = TensorFile::open(fixture(""));
  CHECK(folder->names() == Names{"big_endian_f32", "f16", "fortran_big_endian_f64", "i16"});
  CHECK(folder->read("f16")->dtype() == DType::f16);
}

}  // namespace consistency::test
