#include <nlohmann/json.hpp>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

// Each kernel in tests/kernels/kernels.json, and its twin with one planted bug.
namespace consistency::test {
namespace {

using nlohmann::json;

/// `text` with `old` replaced, however it is spaced. Fails the test unless `old` occurs once.
std::string replaced(const std::string& text, const std::string& old, const std::string& with) {
  std::string dense;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (std::isspace(text[i]) != 0) continue;
    dense += text[i];
    places.push_back(i);
  }
  std::string wanted = old;
  std::erase(wanted, ' ');
  const std::size_t found = dense.find(wanted);
  REQUIRE((found != std::string::npos && found == dense.rfind(wanted)));
  return text.substr(0, places[found]) + with + text.substr(places[found + wanted.size() - 1] + 1);
}

/// nvcc takes minutes over the files that include CUB, so those are translated unless $CUDACXX is
/// set.
void check_kernels_of(const std::string& file) {
  const Scratch scratch;
  const std::string code = io::read_file(source_path("tests/kernels/" + file));
  const std::string tool = code.find("cub.cuh") == std::string::npos
                               ? "consistency-check"
                               : "CUDACXX=${CUDACXX-none} consistency-check";
  const json cases = json::parse(io::read_file(source_path("tests/kernels/kernels.json")));
  REQUIRE(cases.at(file).size() >= 5);
  for (const json& kernel : cases.at(file)) {
    json spec = kernel.at("spec");
    spec["contexts"] = {kernel.at("context")};
    spec["contexts"][0].update({{"backend", "source"}, {"file", file}, {"device", "cuda-sim"}});
    spec["contexts"][0].emplace("dtype", "f32");
    scratch.write("spec.json", spec.dump());
    INFO(spec.dump());

    scratch.write(file, code);
    const Finished right = scratch.shell(tool + " spec.json --seeds 0..4");
    INFO(right.out << right.err);
    CHECK(right.exit_code == 0);
    CHECK_THAT(right.out, !Catch::Contains("Warning: output"));

    const json& twin = kernel.at("twin");
    scratch.write(file, replaced(code, twin.at("replace"), twin.at("with")));
    const Finished wrong = scratch.shell(tool + " spec.json --seed 0");
    INFO(wrong.err);
    CHECK(wrong.exit_code == 1);
    CHECK_THAT(wrong.out, Catch::Contains("Cause: defect in ctx 0"));
    for (const std::string said : twin.at("says")) CHECK_THAT(wrong.out, Catch::Contains(said));
  }
}

}  // namespace

TEST_CASE("products pass on the simulator, and each broken twin is named") {
  check_kernels_of("products.cu");
}
TEST_CASE("reductions pass on the simulator, and each broken twin is named") {
  check_kernels_of("reductions.cu");
}
TEST_CASE("layers pass on the simulator, and each broken twin is named") {
  check_kernels_of("layers.cu");
}
TEST_CASE("elementwise kernels pass on the simulator, and each broken twin is named") {
  check_kernels_of("elementwise.cu");
}

}  // namespace consistency::test
