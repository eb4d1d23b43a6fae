#include <nlohmann/json.hpp>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/source.hpp"

namespace consistency::test {

TEST_CASE("the quantised operators pass, on edge inputs too") {
  const Scratch scratch;
  require_report(scratch.shell("consistency-check configs/quantized --seed 1"), 0,
                 "Quantising itself loses");
  require_report(scratch.shell("consistency-check configs/quantized --seeds 0..8 --edges"), 0,
                 "PASS: of");
}

TEST_CASE("each bug of a kernel that writes codes is named") {
  const Scratch scratch;
  scratch.write("k.cpp", R"(#include <algorithm>
#include <cmath>
#include <cstdint>
void quantize(uint8_t* codes, float* scales, const float* x, int groups, int bug) {
  const auto scale_of = [&](int group) {
    float largest = 0;
    for (int i = 32 * group; i < 32 * group + 32; ++i)
      largest = std::max(largest, bug == 2 ? x[i] : std::abs(x[i]));
    return largest / 7;
  };
  for (int group = 0; group < groups; ++group) {
    const float scale = scales[group] = scale_of(bug == 4 ? (group + 1) % groups : group);
    const auto code = [&](int i) {
      const float steps = scale > 0 ? x[i] / scale : bug == 5 ? -8 : 0;
      return int(std::clamp(bug == 1 ? std::trunc(steps) : std::rint(steps), -8.F, 7.F)) & 15;
    };
    for (int i = 32 * group; i < 32 * group + 32; i += 2)
      codes[i / 2] = bug == 3 ? code(i) << 4 | code(i + 1) : code(i) | code(i + 1) << 4;
  }
})");
  const auto [bug, said] = GENERATE(table<int, std::string>({{0, "PASS"},
                                                             {1, "truncation"},
                                                             {2, "a wrong maximum"},
                                                             {3, "swapped nibbles"},
                                                             {4, "a scale from the next block"},
                                                             {5, "0 / 0 in an all-zero block"}}));
  scratch.write("spec.json", R"({"op": "quantize", "attrs": {"format": "int4", "block": 32},
    "inputs": {"data": {"shape": [9, 128], "special": "zero_rows"}},
    "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "quantize",
      "args": ["output", "scale", "data", "scale.size", )" +
                                 std::to_string(bug) + "]}]}");
  require_report(scratch.shell("consistency-check spec.json --seed 0"), bug == 0 ? 0 : 1, said);
}

TEST_CASE("a kernel that does not saturate is named") {
  const Scratch scratch;
  scratch.write(
      "k.cpp",
      "#include <cmath>\nvoid f(signed char* y, const float* x, const float* scale, int n) {\n"
      "for (int i = 0; i < n; ++i) y[i] = static_cast<int>(std::rint(x[i] / *scale)); }\n");
  scratch.write("spec.json", R"({"op": "quantize", "attrs": {"format": "int8"},
    "inputs": {"data": [500], "scale": {"values": [0.015]}},
    "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "f",
      "args": ["output", "data", "scale", "data.size"]}]})");
  require_report(scratch.shell("consistency-check spec.json --seed 0"), 1, "no saturation");
}

TEST_CASE("power plants the faults of quantised kernels") {
  const Scratch scratch;
  const Finished done =
      scratch.shell("consistency-check init quantize | consistency-check power - --seed 0");
  require_report(done, 0, "a wrong maximum");
  require_report(done, 0, "a scale from the next block");
}

TEST_CASE("an int8 product on tensor cores is exact, and its twin with unsigned codes is not") {
  if (!runs_ptx()) skip("it needs nvcc");
  const Scratch scratch;
  std::string code = io::read_file(source_path("tests/kernels/int8_mma.cu"));
  scratch.write("spec.json", R"({"op": "scaled_matmul",
    "attrs": {"a_format": "int8", "b_format": "int8", "transpose_b": true},
    "inputs": {"a": [32, 96], "a_scale": [32, 1], "b": [24, 96], "b_scale": [24, 1]},
    "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cu", "call": "int8_product",
      "grid": ["b.shape[0] / 8", "a.shape[0] / 16"], "block": 32,
      "args": ["output", "a", "a_scale", "b", "b_scale", "b.shape[0]", "a.shape[1]"]}]})");
  scratch.write("k.cu", code);
  require_report(scratch.shell("consistency-check spec.json --seeds 0..8 --edges"), 0, "PASS");
  scratch.write("k.cu", code.replace(code.find(".s8.s8."), 7, ".s8.u8."));
  require_report(scratch.shell("consistency-check spec.json --seed 0"), 1, "Cause: defect");
}

TEST_CASE("an all-zero block may have any zero point that is a code") {
  const Scratch scratch;
  scratch.write("k.cpp", R"(void f(unsigned char* y, float* scale, int* zero_point, int given) {
  *scale = 1;
  *zero_point = given;
  for (int i = 0; i < 8; ++i) y[i] = given > 255 ? 255 : given;
})");
  const int zero_point = GENERATE(0, 128, 1000);
  scratch.write("spec.json", R"({"op": "quantize", "attrs": {"format": "uint8"},
    "inputs": {"data": {"shape": [8], "dist": "constant", "value": 0}},
    "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "f",
      "args": ["output", "scale", "zero_point", )" +
                                 std::to_string(zero_point) + "]}]}");
  const Finished done = scratch.shell("consistency-check spec.json --seed 0");
  INFO(done.out << done.err);
  CHECK(done.exit_code == (zero_point > 255 ? 1 : 0));
}

}  // namespace consistency::test
