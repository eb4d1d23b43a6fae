#include <nlohmann/json.hpp>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/source.hpp"

namespace consistency::test {
namespace {

using nlohmann::json;

/// Hunts in a C++ function that negates a matrix.
struct Hunt : Scratch {
  /// `before` and `after` stand around the loop, which has `value` for each element.
  void write_kernel(const std::string& before, const std::string& value = "-x[i]",
                    const std::string& after = "") const {
    write("k.cpp",
          "#include <cmath>\n#include <stdexcept>\n"
          "int f(float* y, const float* x, int rows, int n, float* spare) {\n" +
              before + "\nfor (int i = 0; i < rows * n; ++i) y[i] = " + value + ";\n" + after +
              "\nreturn 0; }\n");
  }

  json spec = json::parse(R"({"op": "neg", "inputs": {"data": [4, 32]}, "contexts": [{
    "backend": "source", "dtype": "f32", "file": "k.cpp", "call": "f", "buffers": {"spare": [2]},
    "args": ["output", "data", "data.shape[0]", "data.shape[1]", "spare"]}]})");

  Finished hunt(const std::string& options = "") const {
    write("spec.json", spec.dump());
    return shell("consistency-check hunt spec.json --trials 120 " + options);
  }

  /// The rules of the findings. Each must replay, from another folder too.
  Names rules(const std::string& options = "") const {
    const Finished done = hunt("--format json " + options);
    INFO(done.err);
    const json report = json::parse(done.out);
    Names found;
    for (const json& one : report.at("cases")) {
      if (!one.contains("finding")) continue;
      found.push_back(one["finding"].at("rule"));
      const std::string command = one["finding"].at("reproduce");
      CAPTURE(command);
      CHECK(shell("cd / && " + command).exit_code == 1);
    }
    CHECK(done.exit_code == (found.empty() ? 0 : 1));
    return found;
  }
};

}  // namespace

TEST_CASE_METHOD(Hunt, "a clean hunt says what it tried, and repeats exactly") {
  write_kernel("");
  const Finished done = hunt("--skip layouts");
  require_report(done, 0, "PASS: nothing found in 120 trials from seed 0");
  for (const char* const said :
       {"data.shape[1] at ", " sizes from 0 to 65,537", "masked_rows", "dirty buffers",
        "a row against the batch", "layouts: skipped", "add --large", "the hunt ended first"})
    CHECK_THAT(done.out, Catch::Contains(said));
  CHECK(hunt("--skip layouts").out == done.out);
}

TEST_CASE_METHOD(Hunt, "a hunt tells a failing size as a rule, in each format") {
  write_kernel("", "n > 512 && n < 1024 && n % 2 ? 0 : -x[i]");
  const std::string rule = "fails where data.shape[1] is odd and between 513 and 1,023";
  CHECK(rules("--report r.xml --report r.html --save saved") == Names{rule});
  CHECK_THAT(io::read_file(path("r.xml")),
             Catch::Contains(rule + "\" file=\"spec.json\"><failure"));
  CHECK_THAT(io::read_file(path("r.html")),
             Catch::Contains(rule) && Catch::Contains("<h3>Tried</h3>"));
  require_report(hunt(), 1, "Smallest case: data [1, 513]");
  require_report(shell("consistency-check saved"), 1, "Cause: defect");

  spec["requires"] =
      json::parse(R"({"sizes": {"data.shape[-1]": {"multiple_of": 8, "max": 2048}}})");
  require_report(hunt(), 0, " sizes from 0 to 2,048");
}

TEST_CASE_METHOD(Hunt, "a hunt finds values that no seed draws") {
  write_kernel("", "std::isnan(x[i]) ? 0 : -x[i]");
  CHECK(rules("--report r.json") == Names{"fails where data has a NaN"});
  require_report(shell("consistency-check merge r.json"), 2, "a hunt's report cannot be merged");
  spec["requires"] = {{"finite", true}};
  require_report(hunt(), 0, "the spec requires finite values");
}

TEST_CASE_METHOD(Hunt, "a hunt tells state from a bad input") {
  SECTION("a size that is kept") {
    write_kernel("static const int first = rows * n;", "-x[i % first]");
    CHECK(rules() == Names{"fails after a call on data [4, 32], in the same process"});
  }
  SECTION("a result that is kept") {
    write_kernel("static const float first = rows * n ? x[0] : 0;", "i ? -x[i] : -first");
    CHECK(rules() ==
          Names{"fails after a call on other values of the same shapes, in the same process"});
  }
  SECTION("a workspace that is taken to be clean") {
    write_kernel("", "-x[i] + std::fmax(spare[0], 0.F)");
    CHECK(rules() == Names{"fails where the buffers start dirty"});
  }
}

TEST_CASE_METHOD(Hunt, "an exception or a status is no finding, and a silent return is") {
  write_kernel(
      R"(if (n % 4) throw std::invalid_argument("not by fours"); if (rows > 100) return 7;)");
  const Finished done = hunt();
  require_report(done, 0, "the kernel threw an exception: not by fours");
  require_report(done, 0, "ctx 0 returned 7");
  write_kernel("if (rows > 100) return 0;");
  CHECK(rules() == Names{"fails where data.shape[0] is at least 101"});
}

TEST_CASE_METHOD(Hunt, "variance within the bounds is a note, unless the spec promises none") {
  spec["op"] = "exp";
  spec["inputs"]["data"] = {{"shape", {4, 32}}, {"std", 0.1}};
  const std::string others = "--skip shapes,values,layouts";
  const auto [condition, promise, said] = GENERATE(table<std::string, std::string, std::string>(
      {{"rows > 8", "batch_invariant", "in its first row as data.shape[0] grows from 1 to 33"},
       {"++calls % 2", "repeatable", "from run to run"}}));
  write_kernel("static int calls = 0; const bool up = " + condition + ";",
               "up ? std::nextafter(std::exp(x[i]), 9.F) : std::exp(x[i])");
  require_report(hunt(others), 0, said);
  spec["promises"] = promise;
  CHECK_THAT(rules(others).at(0), Catch::StartsWith("breaks a promise") && Catch::Contains(said));
}

TEST_CASE_METHOD(Hunt, "a hunt varies only what a function is told") {
  write_kernel("");
  spec["contexts"][0]["args"][3] = 32;
  require_report(hunt(), 0, "other sizes of data.shape[1]: a context has this size as a number");

  write("k.cpp",
        "void f(float* y, const float* x, int rows, int n, long stride) {\n"
        "for (int i = 0; i < rows * n; ++i) y[i] = -x[i / n * (stride ? stride : n) + i % n]; }\n");
  spec["contexts"][0]["args"] = {"output", "data", "data.shape[0]", "data.shape[1]",
                                 "data.stride[0]"};
  CHECK(rules("--skip values") == Names{"fails where data is broadcast"});
}

TEST_CASE_METHOD(Hunt, "a spec that fails as it is written ends its hunt") {
  write_kernel("", "x[i]");
  CHECK(rules() == Names{"fails as it is written"});
  spec["contexts"][0]["call"] = "missing";
  CHECK(hunt().exit_code == 3);
}

TEST_CASE_METHOD(Hunt, "a hunt finds the sizes that must change together") {
  const auto [text, said] = GENERATE(table<std::string, std::string>({
      {R"("op": "matmul", "inputs": {"a": [8, 8], "b": [8, 8]})", "b.shape[1] at"},
      {R"("op": "conv2d", "inputs": {"data": [2, 2, 7, 7], "weight": [3, 2, 3, 3]})",
       "weight.shape[3] at"},
      {R"("op": "reshape", "attrs": {"shape": [6, 2, 5]}, "inputs": {"data": [6, 10]})",
       "data.shape[0] at"},
      {R"("op": "relu", "inputs": {"data": {"values": [[1, -2], [3, 4]]}})", "data.shape[1] at"},
      {R"("op": "dequantize", "attrs": {"format": "mxfp4"}, "inputs": {"data": [3, 64], "scale": [3, 2]})",
       "data.shape[1] at"},
      {R"("op": "linear", "inputs": {"data": [4096, 4096], "weight": [4096, 4096]})",
       "weight.shape[0] at"},
  }));
  spec = json::parse("{" + text + R"(, "contexts": ["cpu:f32"]})");
  require_report(
      shell("echo '" + spec.dump() + "' | consistency-check hunt - --trials 40 --skip values"), 0,
      said);
}

TEST_CASE_METHOD(Hunt, "an interrupted hunt is no pass, even before its first trial") {
  const std::string delay = GENERATE("0", "2");
  write("relu.json", R"({"op": "relu", "inputs": {"data": [9]}, "contexts": ["cpu:f32"]})");
  require_report(shell("(sleep " + delay +
                       "; cat relu.json) | timeout --preserve-status -s INT 1 consistency-check "
                       "hunt - --for 1h"),
                 3, "interrupted");
}

TEST_CASE_METHOD(Hunt, "one context's refusal does not hide another's bug") {
  const std::string refusal = GENERATE(R"(throw std::invalid_argument("too long"))", "return 1");
  write("two.cpp", R"(#include <stdexcept>
int careful(float* y, const float* x, int n) {
  if (n > 100) )" + refusal +
                       R"(;
  for (int i = 0; i < n; ++i) y[i] = x[i] < 0 ? 0 : x[i];
  return 0;
}
void careless(float* y, const float* x, int n) {
  for (int i = 0; i < n; ++i) y[i] = x[i] < 0 || i >= 100 ? 0 : x[i];
})");
  json two = json::parse(R"({"op": "relu", "inputs": {"data": [40]}, "contexts": []})");
  for (const char* const call : {"careful", "careless"})
    two["contexts"].push_back({{"backend", "source"},
                               {"dtype", "f32"},
                               {"file", "two.cpp"},
                               {"call", call},
                               {"args", {"output", "data", "data.size"}}});
  write("two.json", two.dump());
  require_report(shell("consistency-check hunt two.json --trials 100 --skip values"), 1,
                 "defect in ctx 1");
}

TEST_CASE_METHOD(Hunt, "bad requirements and layouts are named") {
  write_kernel("");
  const auto [patch, said] = GENERATE(table<std::string, std::string>({
      {R"({"requires": {"sizes": {"data.shape[2]": 3}}})", "no axis of an input"},
      {R"({"requires": {"sizes": {"data.shape[1]": {"max": 16}}}})",
       "data has shape [4, 32], which this rules out"},
      {R"({"promises": "speed"})", "unknown promise"},
      {R"({"inputs": {"data": {"shape": [4], "special": "nans"}}})", "unknown special"},
      {R"({"inputs": {"data": {"shape": [4], "tile_to": [8]}}})", "to repeat"},
  }));
  spec.merge_patch(json::parse(patch));
  require_report(hunt(), 2, said);
}

TEST_CASE("a hunt finds nothing in the built-in kernels") {
  const Scratch scratch;
  const std::string op =
      GENERATE("softmax", "layer_norm", "matmul", "amax", "max_pool2d", "embedding", "quantize");
  require_report(scratch.shell("consistency-check init " + op +
                               " | consistency-check hunt - --context cpu:f32 --trials 60"),
                 0, "PASS: nothing found");
}

}  // namespace consistency::test
