#include <fmt/format.h>

#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

/// Residual layers with branches, in which single elements' bounds grow past the values.
Spec deep_graph() {
  std::string inputs = R"("x0": [4, 32])", nodes, frozen;
  for (int layer = 0; layer < 6; ++layer) {
    inputs += fmt::format(
        R"(, "up{0}": {{"shape": [64, 32], "std": 0.18}}, "down{0}": {{"shape": [32, 64], "std": 0.18}})",
        layer);
    frozen += fmt::format(R"("up{0}": "null", "down{0}": "null",)", layer);
    nodes += fmt::format(R"({{"op": "layer_norm", "inputs": {{"data": "x{0}"}}, "output": "n{0}"}},
        {{"op": "linear", "inputs": {{"data": "n{0}", "weight": "up{0}"}}, "output": "u{0}"}},
        {{"op": "relu", "inputs": {{"data": "u{0}"}}, "output": "r{0}"}},
        {{"op": "linear", "inputs": {{"data": "r{0}", "weight": "down{0}"}}, "output": "d{0}"}},
        {{"op": "add", "inputs": {{"a": "x{0}", "b": "d{0}"}}, "output": "x{1}"}},)",
                         layer, layer + 1);
  }
  return parse(fmt::format(
      R"({{"inputs": {{{}}}, "graph": [{}], "grad_req": {{{}}}, "contexts": ["cpu:bf16"]}})",
      inputs, nodes, frozen));
}

const Sensitivity& sensitivity_of(const CaseReport& report, const std::string& tensor) {
  return *std::ranges::find(report.summary.sensitivities, tensor, &Sensitivity::tensor);
}

const std::string long_bf16_sums = R"({"op": "matmul", "inputs": {"a": [2, 60000], "b": [60000, 1]},
    "grad_req": {"b": "null"}, "contexts": [{"backend": "cpu", "dtype": "bf16", "accumulate": "bf16"}]})";

}  // namespace

TEST_CASE("a deep 16-bit graph passes when right, and fails as a whole when wrong") {
  const Spec spec = deep_graph();
  for (Seed seed = 0; seed < 4; ++seed)
    CHECK(check(fused(spec, seed), seed).summary.failures.empty());

  const auto with_gradient = [&](const std::function<double(Index, double)>& change) {
    return failure_on(check(fused(spec, 0, "x0.grad", change)), "x0.grad");
  };
  const Failure negated = with_gradient([](Index, double g) { return -g; });
  CHECK_THAT(explanation_of(negated),
             Catch::Contains("could be right alone") && Catch::Contains("factor of about -"));
  CHECK(with_gradient([](Index, double) { return 0; }).explanation.patterns ==
        Names{"never_written"});
  CHECK(with_gradient([](Index i, double g) { return i % 2 == 0 ? 2 * g : 0; }).error > 1);
  CHECK(with_gradient([](Index, double) { return NAN; }).error == INFINITY);
}

TEST_CASE("an fp8 result is held to its slope") {
  const Spec spec =
      parse(R"({"inputs": {"x": [64, 64]}, "grad_req": "null", "contexts": ["cpu:bf16"], "graph": [
      {"op": "rms_norm", "inputs": {"data": "x"}, "output": "n"},
      {"op": "cast", "attrs": {"dtype": "e4m3"}, "inputs": {"data": "n"}, "output": "y"}]})");
  CHECK(check(fused(spec)).summary.failures.empty());
  CHECK(!check(fused(spec, 0, "y", [](Index, double y) {
           return 0.97 * y;
         })).summary.failures.empty());
}

TEST_CASE("a layer norm that computes in f16 is decided, and claims no more power than it has") {
  const Spec spec = parse(R"({"op": "layer_norm", "inputs": {"data": [2, 1024]},
      "contexts": [{"backend": "cpu", "dtype": "f16", "accumulate": "f16"}]})");
  const double error = sensitivity_of(check(spec), "data.grad").smallest_error;
  CHECK(error < 0.5);
  const auto too_small = [=](Index, double g) { return g * (1 - error); };
  CHECK(!check(fused(spec, 0, "data.grad", too_small)).summary.failures.empty());
}

TEST_CASE("a stored mean is allowed its half step, and no more") {
  // At 100, a step of bf16 is 0.5.
  const Spec spec =
      parse(R"({"op": "var", "inputs": {"data": {"shape": [65], "mean": 100}}, "head_grad": "ones",
      "contexts": ["cpu:bf16"]})");
  const auto fails_with_mean_off_by = [&](double shift) {
    const auto shifted = [=](Index, double g) { return g - 2 * shift / 64; };
    return !check(fused(spec, 0, "data.grad", shifted)).summary.failures.empty();
  };
  CHECK(!fails_with_mean_off_by(0.24));
  CHECK(fails_with_mean_off_by(0.4));
}

TEST_CASE("a tensor that zeros would have passed is undecided, whatever the others are") {
  const CaseReport report = sweep(parse(long_bf16_sums), builtins(), {});
  CHECK(status_of({&report, 1}) == Status::could_not_test);
  CHECK(sensitivity_of(report, "a.grad").is_decided);
  CHECK_THAT(report.problems.at(0).message, Catch::StartsWith("output of ctx 0 is undecided"));
}

TEST_CASE("a tensor that is zero, cancels, or sits on a kink is decided") {
  const std::string constant =
      R"("inputs": {"data": {"shape": [3, 40], "dist": "constant", "value": )";
  for (const std::string& body :
       Names{R"("op": "floor", "inputs": {"data": [9]})",
             R"("op": "softmax", "inputs": {"data": [3, 40]}, "head_grad": "ones")",
             R"("op": "layer_norm", "inputs": {"data": [3, 40]}, "head_grad": "ones")",
             R"("op": "log_softmax", "inputs": {"data": [3, 1]})",
             R"("op": "exp", )" + constant + "-200}}", R"("op": "var", )" + constant + "0.3}}",
             R"("op": "relu", )" + constant + "0}}", R"("op": "abs", )" + constant + "0}}",
             R"("op": "amax", )" + constant + "1}}"}) {
    INFO(body);
    const Spec spec =
        parse("{" + body + R"(, "contexts": ["cpu:f64", "cpu:f32", "cpu:f16", "cpu:bf16"]})");
    for (Seed seed = 0; seed < 4; ++seed) CHECK(check(spec, seed).summary.failures.empty());
  }
}

TEST_CASE("scores so large that rounding decides the softmax convict no kernel") {
  const Spec spec = parse(R"({"op": "attention", "contexts": ["cpu:f32"], "inputs": {
      "query": {"shape": [1, 1, 4, 8], "std": 1e9}, "key": [1, 1, 6, 8], "value": [1, 1, 6, 8]}})");
  const CaseReport report =
      sweep(fused(spec, 0, "value.grad", [](Index, double g) { return 1e6 * g; }), builtins(), {});
  CHECK(status_of({&report, 1}) == Status::could_not_test);
}

TEST_CASE("a tensor that is mostly ties passes whichever element takes the gradient") {
  for (const std::string value : {"0.3", R"("nan")", R"("-inf")"}) {
    const Spec spec = parse(
        R"({"inputs": {"x": {"shape": [1, 1, 2, 2], "dist": "constant", "value": )" + value + R"(}},
        "head_grad": "ones", "contexts": ["cpu:f32"], "graph": [
        {"op": "mul", "inputs": {"a": "x", "b": 0.7}, "output": "scaled"},
        {"op": "max_pool2d", "attrs": {"kernel_size": 2}, "inputs": {"data": "scaled"}, "output": "y"}]})");
    for (Index taker = 0; taker < 4; ++taker) {
      const Spec moved =
          fused(spec, 0, "x.grad", [=](Index i, double) { return i == taker ? 0.7 : 0; });
      CHECK(check(moved).summary.failures.empty());
    }
  }
}

TEST_CASE("the smallest error that a pass reports is one that fails") {
  for (const std::string& body :
       Names{R"("op": "matmul", "inputs": {"a": [9, 300], "b": [300, 9]})",
             R"("op": "softmax", "inputs": {"data": [9, 30]})"}) {
    for (const std::string dtype : {"f32", "bf16"}) {
      const Spec spec = parse("{" + body + R"(, "contexts": ["cpu:)" + dtype + "\"]}");
      const double error = sensitivity_of(check(spec), "output").smallest_error;
      const auto fails_by = [&](double relative) {
        return !check(fused(spec, 0, "output", [=](Index, double y) {
                  return y * (1 + relative);
                })).summary.failures.empty();
      };
      CHECK(fails_by(error));
      CHECK(!fails_by(error / 8));
    }
  }
}

TEST_CASE_METHOD(Command, "a tensor that one shard decides is decided in the merged report") {
  write("wide.json", long_bf16_sums);
  CHECK(tool("wide.json --seeds 0..2 --shard 0/2 --report a.json").exit_code == 3);
  CHECK(tool("wide.json --seeds 0..2 --shard 1/2 --report b.json").exit_code == 3);
  CHECK(tool("merge a.json b.json").exit_code == 3);
  nlohmann::json shard = nlohmann::json::parse(shell("cat b.json").out);
  for (nlohmann::json& tensor : shard["cases"][0]["tensors"]) tensor["decided"] = true;
  write("b.json", shard.dump());
  CHECK(tool("merge a.json b.json").exit_code == 0);
}

TEST_CASE_METHOD(Command, "under --strict everything must be compared and decided") {
  const auto exit_codes = [&](const std::string& spec) {
    write("spec.json", spec);
    return std::pair(tool("spec.json --seed 0").exit_code,
                     tool("spec.json --seed 0 --strict").exit_code);
  };
  CHECK(exit_codes(passing + "}") == std::pair(0, 0));
  CHECK(
      exit_codes(
          R"({"op": "relu", "inputs": {"data": {"shape": [9], "std": 0.001}}, "tolerance": "mxnet",
      "contexts": ["cpu:f32", "cpu:f16"]})") == std::pair(0, 3));
  CHECK(exit_codes(R"({"op": "relu", "inputs": {"data": [9]},
      "contexts": ["cpu:f32", {"backend": "python", "dtype": "f32", "call": "math:sqrt", "python": "/no/python", "optional": true}]})") ==
        std::pair(0, 3));

  Tensor output(DType::f32, {1});
  output.set(0, 2);
  write_tensors("forward.safetensors", {{"output", &output}});
  CHECK(exit_codes(R"({"op": "relu", "inputs": {"data": {"values": [2]}}, "seed": 0,
      "contexts": [{"backend": "recorded", "dtype": "f32", "file": "forward.safetensors"}]})") ==
        std::pair(0, 3));
  CHECK_THAT(tool("spec.json --strict").err, Catch::Contains("ctx 0 gave no data.grad"));
}

}  // namespace consistency::test
