#include "libconsistency/io/bytes.hpp"
#include "libconsistency/run/draws.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

const std::string wide_product =
    R"({"op": "matmul", "inputs": {"a": [120, 40], "b": [40, 200]}, "grad_req": "null", "contexts": ["cpu:f32"]})";

/// The simulator takes minutes over it.
const std::string long_seed =
    R"({"op": "matmul", "inputs": {"a": [2048, 2048], "b": [2048, 2048]}, "contexts": ["cuda-sim:f32"]})";

}  // namespace

TEST_CASE("many wrong elements are explained from a sample, and their count says so") {
  const auto scaled = [](Index /*i*/, double x) { return 1.05 * x; };
  const Failure everywhere =
      failure_on(check(fused(parse(wide_product), 0, "output", scaled)), "output");
  CHECK(everywhere.is_estimate);
  CHECK(everywhere.failed == Approx(24'000).epsilon(0.02));
  CHECK_THAT(
      explanation_of(everywhere),
      Catch::Contains("an estimated 2") &&
          Catch::Contains(
              "Going by a sample, every value is the true one times a constant factor of 1.05"));

  const auto in_a_band = [](Index i, double x) {
    return x + (i == 3190 ? 50 : i % 200 >= 150 ? 1 : 0);
  };
  const Failure band =
      failure_on(check(fused(parse(wide_product), 0, "output", in_a_band)), "output");
  CHECK(band.failed == 6000);
  CHECK(band.location == Shape{15, 190});
  CHECK_THAT(explanation_of(band), Catch::Contains("Only the last 50 columns are wrong"));
}

TEST_CASE("a few wrong elements of a large tensor are counted exactly") {
  const auto thrice = [](Index i, double x) { return i % 9000 == 17 ? x + 0.01 : x; };
  const Failure failure =
      failure_on(check(fused(parse(wide_product), 0, "output", thrice)), "output");
  CHECK_FALSE(failure.is_estimate);
  CHECK(failure.failed == 3);
}

TEST_CASE("a sample of suspects that are right acquits none of the others") {
  // The screen does not know how far fast intrinsics may be off, so it suspects every element.
  const Spec spec = parse(R"({"op": "tanh", "inputs": {"data": [70000]}, "grad_req": "null",
      "contexts": [{"backend": "cpu", "dtype": "f32", "allow": ["fast_math"]}]})");
  const auto roughly = [](Index /*i*/, double x) { return x * (1 + 1e-4); };
  const CaseReport rough = check(fused(spec, 0, "output", roughly));
  CHECK(rough.summary.failed == 0);
  CHECK(rough.summary.sensitivities.front().smallest_error > 1e-4);
  CHECK(check(spec).summary.sensitivities.front().smallest_error > 1e-4);
  const auto but_one = [&](Index i, double x) { return roughly(i, x) * (i == 31'234 ? 1.002 : 1); };
  CHECK(failure_on(check(fused(spec, 0, "output", but_one)), "output").location == Shape{31'234});
}

TEST_CASE("truncated TF32 factors pass where their bias and their noise are both large") {
  // With this mean, the bias is about as wide as the noise's bound.
  const Spec spec = parse(R"({"op": "matmul", "grad_req": "null", "inputs": {
      "a": {"shape": [500, 64], "mean": 0.6}, "b": {"shape": [64, 500], "mean": 0.6}},
      "contexts": [{"backend": "cpu", "dtype": "f32", "tf32": true}]})");
  const Tensors sources = own_sources(spec, spec.contexts[0].precision, 0);
  const auto cut = [&](int input) {
    std::vector<double> values = values_of(*sources[spec.program.inputs[input]]);
    for (double& x : values) x = std::trunc(x / tf32_format.ulp(x)) * tf32_format.ulp(x);
    return values;
  };
  const auto of_cut_factors = [a = cut(0), b = cut(1)](Index i, double /*x*/) {
    double sum = 0;
    for (Index k = 0; k < 64; ++k) sum += a[i / 500 * 64 + k] * b[k * 500 + i % 500];
    return sum;
  };
  CHECK(check(fused(spec, 0, "output", of_cut_factors)).summary.failed == 0);
}

TEST_CASE("a wrong key gradient of a large head is convicted, and the right ones are not") {
  const Spec spec = parse(R"({"op": "attention", "contexts": ["cpu:f32"],
      "inputs": {"query": [200, 16], "key": [200, 16], "value": [200, 16]}})");
  CHECK(check(spec).summary.failed == 0);
  const auto one = [](Index i, double x) { return i == 1234 ? x + 1e-4 : x; };
  const Failure failure = failure_on(check(fused(spec, 0, "key.grad", one)), "key.grad");
  CHECK(failure.failed == 1);
  CHECK(failure.location == Shape{77, 2});
}

TEST_CASE("the quick bound of a query's gradient knows that keys with a mean share an error") {
  const Spec spec = parse(R"({"op": "attention", "contexts": ["cpu:bf16"],
      "inputs": {"query": [8, 16], "key": {"shape": [200, 16], "mean": 4}, "value": {"shape": [200, 16], "mean": 4}}})");
  Solver solver(bound_inputs_of(spec, spec.contexts[0].precision));
  std::vector<ElementRef> elements;
  for (Index row = 0; row < 8; ++row)
    elements.push_back({Phase::train, spec.program.input_grads.front(), 16 * row});
  // The thorough pass follows that error by its samples.
  double quick = 0, thorough = 0;
  for (const reference::Estimate& estimate : solver.estimates(elements)) quick += estimate.sigma;
  for (const ElementDetail& detail : solver.details(elements))
    thorough += detail.bound.estimate.sigma;
  CHECK(quick > thorough / 2);
}

TEST_CASE_METHOD(Command, "a large case's report is the same for any jobs and instruction set") {
  write("product.json", R"({"op": "matmul", "inputs": {"a": [520, 300], "b": [300, 260]},
      "contexts": ["cpu:f64", "cpu:bf16", {"backend": "cpu", "dtype": "f32", "tf32": true}]})");
  write("heads.json", R"({"op": "attention", "contexts": ["cpu:bf16"],
      "inputs": {"query": [16, 260, 16], "key": [2, 20, 16], "value": [2, 20, 16]}})");
  const std::string command = "consistency-check product.json heads.json --seed 0 --format json";
  const Finished usual = shell(command + " --jobs 1");
  CHECK(usual.exit_code == 0);
  CHECK(shell("CONSISTENCY_ISA=avx2 " + command + " --jobs 3").out == usual.out);
}

TEST_CASE_METHOD(Command, "one signal ends a long seed, with a report") {
  write("long.json", long_seed);
  const std::string signal = GENERATE("INT", "TERM");
  const Finished done =
      shell("timeout --preserve-status --foreground -k 20 -s " + signal +
            " 2 consistency-check pass.json long.json --seed 7 --report out.json");
  CHECK(done.exit_code == 3);
  const auto report = nlohmann::json::parse(io::read_file(path("out.json")));
  CHECK(report["cases"][0]["verdict"] == "pass");
  CHECK(report["cases"][1]["resume"] == "consistency-check long.json --seeds 7..8");
  CHECK(report["errors"][0]["kind"] == "interrupted");
}

TEST_CASE_METHOD(Command, "a terminal is told what a long seed is doing") {
  write("long.json", long_seed);
  CHECK_THAT(on_terminal("timeout --foreground 4 consistency-check long.json --seed 0"),
             Catch::Matches("[^]*(running the kernels|drawing the inputs), 0:0[^]*"));
}

TEST_CASE("an empty tensor with a huge axis costs nothing") {
  const std::string text =
      GENERATE(R"("op": "softmax", "inputs": {"data": [549755813888, 0]})",
               R"("op": "softmax", "attrs": {"dim": 0}, "inputs": {"data": [549755813888, 0]})",
               R"("op": "sum", "attrs": {"dim": 0}, "inputs": {"data": [549755813888, 0]})",
               R"("op": "cumsum", "attrs": {"dim": 1}, "inputs": {"data": [549755813888, 0]})",
               R"("op": "matmul", "inputs": {"a": [549755813888, 0], "b": [0, 0]})");
  CAPTURE(text);
  const Spec spec = parse("{" + text + R"(, "contexts": ["cpu:f32", "cuda-sim:f16"]})");
  const CaseReport report = sweep(spec, builtins(), {});
  CHECK(report.summary.runs == 1);
  CHECK(report.has(Problem::Kind::undecided));
}

}  // namespace consistency::test
