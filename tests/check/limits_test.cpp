#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <zip.h>

#include "libconsistency/io/tensor_file.hpp"
#include "libconsistency/run/sweep.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;

/// `pattern` for each number below `count`, which is {0}, with the next as {1}.
std::string repeated(const std::string& pattern, int count) {
  Names parts;
  for (int i = 0; i < count; ++i) parts.push_back(fmt::format(fmt::runtime(pattern), i, i + 1));
  return fmt::format("{}", fmt::join(parts, ","));
}

std::string relu(const std::string& data, const std::string& more = "") {
  return R"({"op": "relu", "contexts": ["cpu:f32"], "inputs": {"data": )" + data + "}" + more + "}";
}

std::string npy_header(const std::string& shape) {
  const std::string dict =
      "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + ",), }\n";
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(dict.size()) + '\0' + dict;
}

std::filesystem::path write_npz(const Scratch& scratch, const std::string& member) {
  std::filesystem::path path = scratch.path("data.npz");
  zip_t* const archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  zip_file_add(archive, "data.npy", zip_source_buffer(archive, member.data(), member.size(), 0), 0);
  REQUIRE(zip_close(archive) == 0);
  return path;
}

}  // namespace

TEST_CASE("a spec past a limit is refused by name") {
  const std::string ten = "[" + repeated("{}", 10) + "]";
  const auto matrix = [&](int axes) {
    return R"(, "matrix": {)" + repeated(R"("sizes.s{0}": )" + ten, axes) + "}";
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {std::string(17 * mebibyte, ' '), "longer than a spec may be, 16.0 MiB"},
      {relu("[" + repeated("1", 33) + "]"), "at most 32 axes"},
      {relu(R"({"values": )" + std::string(33, '[') + "1" + std::string(33, ']') + "}"), "32 axes"},
      {relu("[" + repeated("1", 2001) + "]"), "the limit is 2000"},
      {relu("[1]", matrix(6)), "more than 100000 cases"},
      {relu("[1]", matrix(5) + R"(, "name": ")" + std::string(20'000, 'n') + "\""),
       "more than 1.0 GiB"},
      {relu(R"(["s0"])", R"(, "sizes": {)" + repeated(R"("s{0}": "s{1}")", 100) + "}"),
       "more than 64 deep"},
      {R"({"inputs": {"w0": [1]}, "graph": [)" +
           repeated(
               R"({{"op": "sgd", "attrs": {{"steps": 1000}}, "inputs": {{"weight": "w{0}", "grad": "w0"}}, "output": "w{1}"}})",
               11) +
           "]}",
       "at most 10000 nodes"},
  };
  for (const auto& [text, message] : cases)
    CHECK_THROWS_WITH(parse(text), Catch::Contains(message));
  CHECK_THROWS_WITH(parse_json("[1, 2, 3]", "list", true, 3),
                    Catch::Contains("more than 3 values"));
}

TEST_CASE("endless input is refused") {
  const Scratch scratch;
  for (const std::string command : {"yes | consistency-check -", "consistency-check /dev/zero"}) {
    const Finished done = scratch.shell(command);
    CHECK(done.exit_code == 2);
    CHECK_THAT(done.err, Catch::Contains("longer than a spec may be"));
  }
  REQUIRE(mkfifo(scratch.path("pipe.npy").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(TensorFile::open(scratch.path("pipe.npy"))->read(""),
                    Catch::Contains("not a regular file"));
}

TEST_CASE("a case that needs more than --max-memory is refused before it runs") {
  const Scratch scratch;
  scratch.write("fixed.json", relu("[1000, 1000]"));
  scratch.write("drawn.json", relu(R"([{"one_of": [1000000, 1]}])"));
  for (const std::string command :
       {"fixed.json", "validate fixed.json", "power fixed.json", "drawn.json --seeds 0..20"}) {
    CAPTURE(command);
    const Finished done = scratch.shell("consistency-check " + command + " --max-memory 4M");
    CHECK(done.exit_code == 2);
    CHECK_THAT(done.err, Catch::Contains("the limit is 4.0 MiB. The largest tensor is data"));
  }
  CHECK(scratch.shell("consistency-check validate fixed.json --max-memory 0.5G").exit_code == 0);
}

TEST_CASE("tiled values and shrunk cases keep to --max-memory") {
  const Overrides limit{.max_memory = 1 << 20};
  const auto tiled_to = [&](const std::string& shape) {
    return cases_of(R"({"op": "relu", "inputs": {"data": {"values": [1], "tile_to": )" + shape +
                        R"(}}, "contexts": ["cpu:f32"]})",
                    limit)
        .front();
  };
  CHECK_THROWS_WITH(tiled_to("[1000000]"), Catch::Contains("raise --max-memory"));
  const Spec small = tiled_to("[1000]");
  CHECK(read_variant(*small.source, small, builtins()).value().memory_limit == limit.max_memory);
}

TEST_CASE("the estimate counts each context's dtype, and a convolution's columns") {
  const auto bytes_in = [](const std::string& context) {
    return estimated_bytes(cases_of(relu("[1048576]"), {{context}}).front());
  };
  // The data, the output and their gradients.
  CHECK(bytes_in("cpu:f64") >= 4 * sizeof(double) * mebibyte);
  CHECK(bytes_in("cpu:f32") < bytes_in("cpu:f64"));
  // 1024 taps at each of 993² places.
  CHECK(estimated_bytes(parse(R"({"op": "conv2d", "contexts": ["cpu:f32"],
      "inputs": {"data": [1, 1, 1024, 1024], "weight": [1, 1, 32, 32]}})")) >
        sizeof(float) * 1024 * 993 * 993);
}

TEST_CASE("a size of memory is in powers of 1024") {
  CHECK(parse_memory_size("4G") == 4096 * mebibyte);
  CHECK(parse_memory_size(" 1.5 gb") == 1536 * mebibyte);
  CHECK(parse_memory_size("512MiB") == 512 * mebibyte);
  CHECK(parse_memory_size("1000") == 1000);
  for (const char* const text : {"", "G", "0", "-4G", "1,5G", "4X", "nan", "99E"})
    CHECK_THROWS_WITH(parse_memory_size(text), Catch::Contains("is not a size"));
}

TEST_CASE("the available memory is the least that the machine and the cgroups leave") {
  const Scratch root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
  CHECK(available_memory(root.path("")) == 8'192'000);

  root.write("proc/self/cgroup", "0::/jobs/one\n");
  root.write("sys/fs/cgroup/jobs/one/memory.max", "max\n");
  root.write("sys/fs/cgroup/jobs/memory.max", "5000\n");
  root.write("sys/fs/cgroup/jobs/memory.current", "3000\n");
  root.write("sys/fs/cgroup/jobs/memory.stat", "anon 1000\ninactive_file 2000\n");
  CHECK(available_memory(root.path("")) == 4000);

  root.write("proc/self/cgroup", "5:cpu:/a\n4:memory:/not/mounted\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
  CHECK(available_memory(root.path("")) == 700);
}

TEST_CASE("a tensor file that claims a huge size is refused by its header") {
  const Scratch scratch;
  const auto read_npy = [&](const std::string& bytes) {
    TensorFile::open(scratch.write("a.npy", bytes))->read("");
  };
  CHECK_THROWS_WITH(read_npy(npy_header("1000000, 1000000")),
                    Catch::Contains("needs 4000000000000 bytes"));
  CHECK_THROWS_WITH(read_npy(npy_header("0, 4611686018427387904, 4")),
                    Catch::Contains("2^40 elements"));
  CHECK_THROWS_WITH(read_npy(npy_header(repeated("1", 33)) + "1234"), Catch::Contains("32 axes"));
  CHECK_THROWS_WITH(read_npy(std::string("\x93NUMPY\x02\x00\xff\xff\xff\xff", 12)),
                    Catch::Contains("claims a header of 4294967295"));

  const std::string header =
      R"({"a": {"dtype": "F32", "shape": [1000000, 1000000], "data_offsets": [0, 4000000000000]}})";
  const auto path = scratch.write("a.safetensors",
                                  static_cast<char>(header.size()) + std::string(7, '\0') + header);
  CHECK_THROWS_WITH(TensorFile::open(path)->read("a"), Catch::Contains("is cut off"));
}

TEST_CASE("a zip bomb is refused before it is inflated") {
  const Scratch scratch;
  const std::string zeros(8 * mebibyte, '\0');
  CHECK_THROWS_WITH(TensorFile::open(write_npz(scratch, npy_header("2") + zeros))->read("data"),
                    Catch::Contains("is too long"));

  write_npz(scratch, npy_header("2097152") + zeros);
  const auto read = [&](const std::string& input) {
    read_specs(relu(input), scratch.path("spec.json"), builtins(), {.max_memory = mebibyte});
  };
  CHECK_THROWS_WITH(read(R"({"file": "data.npz"})"),
                    Catch::Contains("takes 8.0 MiB of memory to read"));
  CHECK_THROWS_WITH(read(R"({"file": "data.npz", "shape": [2]})"),
                    Catch::Contains("but it must be [2]"));
}

}  // namespace consistency::test
