#include "libconsistency/io/bytes.hpp"
#include "libconsistency/replay/shrinker.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"

// From a failure to something that shows it again: shrink, and --save.
namespace consistency::test {
namespace {

using nlohmann::json;

/// The shrunk spec, read back from its text.
Spec shrunk(const std::string& text, const Catalogue& catalogue) {
  const Spec spec = parse(text, catalogue);
  const CaseReport report =
      sweep(spec, catalogue, {.seed_count = 20, .fail_fast = true, .extras = {.evidence = true}});
  REQUIRE(report.summary.failed == 1);
  replay::Shrinker shrinker(spec, *findings_of({&report, 1}).front().failure, catalogue, {});
  Spec small = parse(replay::shrink(shrinker), catalogue);
  REQUIRE(check(small, small.seed.value(), 1, catalogue).summary.groups.at(0).cause ==
          Cause::defect);
  return small;
}

}  // namespace

TEST_CASE_METHOD(Command, "the deformable case shrinks to one sample, one channel and one filter") {
  const Finished done = tool(
      "shrink configs/reports/deform_conv_1969284661.json --context cpu:f64 --context cpu:f32");
  INFO(done.out << done.err);
  REQUIRE(done.exit_code == 0);
  const Node node = parse(done.out).program.nodes.at(0);
  CHECK(node.shape(0)[0] == 1);
  CHECK(node.shape(0)[1] == 1);
  CHECK(node.shape(2)[0] == 1);
  CHECK(!node.has(3));

  write("small.json", done.out);
  const json failure = report_of("consistency-check small.json")["failures"].at(0);
  CHECK(failure["tensor"] == "offset.grad");
  CHECK(failure["cause"] == "discontinuity");
  CHECK(tool("shrink pass.json --seeds 0..5").exit_code == 3);
}

TEST_CASE("a graph shrinks to the faulty node, and to the least size that shows its fault") {
  const Catalogue catalogue = with_fault(
      {"tanh", changing_output([](Index i, double y) { return i == 12 ? y + 0.5 : y; })});
  const Spec small = shrunk(R"({"graph": [
      {"op": "linear", "inputs": {"data": "x", "weight": "w", "bias": "b"}, "output": "h"},
      {"op": "tanh", "inputs": {"data": "h"}, "output": "t"},
      {"op": "mul", "inputs": {"a": "t", "b": 3}, "output": "y"}],
      "sizes": {"n": {"min": 40, "max": 50}}, "inputs": {"x": [1, 8], "w": ["n", 8], "b": ["n"]},
      "grad_req": "add", "edges": true, "contexts": ["cpu:f32", "faulty:f32", "cpu:f16"]})",
                            catalogue);
  REQUIRE(small.program.nodes.size() == 1);
  CHECK(small.program.nodes[0].op->name == "tanh");
  CHECK(small.program.nodes[0].shape(0) == Shape{1, 13});
  CHECK(small.program.input_grads.empty());
  CHECK(small.contexts.size() == 1);
  CHECK(std::get<Constant>(small.draws.at(0).distribution).value == 0);
}

TEST_CASE("attributes that a fault does not need go back to their defaults") {
  const Catalogue catalogue =
      with_fault({"conv2d", changing_output([](Index /*i*/, double y) { return y * 1.01; })});
  const Spec small =
      shrunk(R"({"op": "conv2d", "attrs": {"stride": 2, "padding": [1, 2], "dilation": 2},
      "inputs": {"data": [2, 3, 9, 8], "weight": [4, 3, 3, 2]}, "contexts": ["faulty:f32"]})",
             catalogue);
  CHECK(small.source->find("attrs") == nullptr);
  CHECK(small.program.nodes[0].shape(0) == Shape{1, 1, 1, 1});
  CHECK(small.program.nodes[0].shape(1) == Shape{1, 1, 1, 1});
}

TEST_CASE_METHOD(Command, "a saved failure replays elsewhere, without its context") {
  write("k.cpp",
        "void f(float* y, const float* x, int n) { for (int i = 0; i < n; ++i) y[i] = x[i] > 0.5f "
        "? x[i] : 0; }");
  write("own.json", R"({"op": "relu", "inputs": {"data": [{"min": 20, "max": 40}]},
      "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "f", "args": ["output", "data", "data.size"]}]})");
  write("optimizer.json",
        R"({"op": "adam", "attrs": {"steps": 2}, "inputs": {"weight": [30], "grad": [30]},
      "contexts": ["cpu:f64", "cpu:f16"], "tolerance": {"rtol": 0, "atol": 0}})");
  write("adding.json", flaky + R"(, "grad_req": "add"})");
  const std::string run = GENERATE("own.json --seed 1", "optimizer.json --seed 1",
                                   "adding.json --seeds 0..9 --fail-fast --edges",
                                   "configs/reports/deform_conv_1969284661.json");
  CAPTURE(run);
  const json original = report_of("consistency-check " + run + " --save saved")["failures"].at(0);
  REQUIRE(shell("rm k.cpp && mkdir elsewhere && mv saved/* elsewhere && rmdir saved").exit_code ==
          0);
  const json replayed = report_of("consistency-check elsewhere");
  for (const json& context : replayed["cases"].at(0)["contexts"])
    CHECK(context["backend"] == "recorded");
  for (const char* field : {"seed", "tensor", "location", "error", "a", "b", "cause"})
    CHECK(replayed["failures"].at(0)[field] == original[field]);
}

TEST_CASE_METHOD(Command, "saving overwrites nothing, and leaves nothing half written") {
  const std::string run =
      "consistency-check configs/reports/deform_conv_1969284661.json --context cpu:f64 --context "
      "cpu:f32 --save ";
  CHECK(shell(run + "twice >/dev/null; " + run + "twice >/dev/null; ls -A twice").out ==
        "deform_conv_1969284661-seed1969284661\ndeform_conv_1969284661-seed1969284661-2\n");
  CHECK(shell("ulimit -f 4; " + run + "small --quiet").exit_code == 2);
  CHECK(std::filesystem::is_empty(path("small")));
}

TEST_CASE("a stored failure opens whole") {
  const Spec spec = load("tests/fixtures/saved/version_1/spec.json").at(0);
  CHECK(failure_on(check(spec, spec.seed.value()), "offset.grad").error == Approx(1540.52));
}

TEST_CASE("a stored failure of a traced reference opens whole, without Python") {
  const Spec spec = load("tests/fixtures/saved/trace_1/spec.json").at(0);
  const CaseReport report = check(spec, spec.seed.value());
  CHECK(report.tolerance == "derived");
  CHECK(report.summary.failures.size() == 1);
  CHECK_THAT(explanation_of(failure_on(report, "w.grad")),
             Catch::Contains("a constant factor of 1.1") && Catch::Contains(" at ops.py:"));
}

TEST_CASE_METHOD(Command, "a damaged trace is bad input") {
  const std::filesystem::path saved = source_path("tests/fixtures/saved/trace_1");
  std::filesystem::copy(saved, path("saved"));
  const std::string whole = io::read_file(saved / "reference.trace");
  const auto [intact, damaged, message] = GENERATE(table<std::string, std::string, std::string>({
      {R"("version": 1)", R"("version": 2)", "Upgrade"},
      {R"("op": "softmax")", R"("op": "softermax")", "an operator of this version"},
      {R"("inputs": [{"tensor": 0)", R"("inputs": [{"tensor": 900)", "no earlier node"},
      {R"({"tensor": 0, "shape": [)", R"({"tensor": 0, "shape": [2, )", "cannot have shape"},
      {R"("dtype": "f32")", R"("dtype": "f16")", "traced for other inputs"},
      {R"("forward_nodes": )", R"("forward_nodes": 99)", "forward_nodes"},
  }));
  const std::size_t place =
      whole.find(intact, intact == R"("dtype": "f32")" ? whole.find(R"("inputs")") : 0);
  REQUIRE(place != std::string::npos);
  write("saved/reference.trace", std::string(whole).replace(place, intact.size(), damaged));
  const Finished done = tool("saved");
  CHECK(done.exit_code == 2);
  CHECK_THAT(done.err, Catch::Contains(message));
}

TEST_CASE_METHOD(Command, "a shrunk or saved failure passes once the kernel is fixed") {
  const auto write_kernel = [&](const std::string& first) {
    write("k.cpp",
          "void f(float* y, const float* x, const float* w, const float* b, int n) { y[0] = " +
              first + "; for (int i = 0; i < n; ++i) y[0] += x[i] * w[i]; }");
  };
  const std::string context =
      R"({"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "f", "args": ["output", "data", "weight", "bias", "data.size"]})";
  const std::string start = R"({"op": "linear", "contexts": [)" + context +
                            R"(], "inputs": {"data": [1, 3], "weight": [1, 3])";
  write("spec.json", start + R"(, "bias": [1]}})");
  write_kernel("7");
  REQUIRE(tool("shrink spec.json --seed 0 > small.json").exit_code == 0);
  REQUIRE(tool("spec.json --seed 0 --save saved").exit_code == 1);
  write_kernel("b[0]");
  CHECK(tool("small.json").exit_code == 0);
  CHECK(tool("saved --context " + shell_word(context)).exit_code == 0);

  write("slip.json", start + "}}");
  CHECK_THAT(tool("slip.json --seed 0").out, Catch::Contains("gets null for bias"));
}

}  // namespace consistency::test
