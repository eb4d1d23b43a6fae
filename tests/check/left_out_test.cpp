#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"

// A run must not pass in silence over something that it was asked to check.
namespace consistency::test {
namespace {

TEST_CASE_METHOD(Command, "a folder's specs are found in any letter case, and through links") {
  write("specs/pass.json", passing + "}");
  const std::string place = GENERATE("specs/LOUD.JSON", "elsewhere/linked.json");
  write("elsewhere/.keep", "");
  write(place, "{}");
  const Finished done = shell(
      "ln -s ../elsewhere specs/link && ln -s . specs/loop && consistency-check specs --seed 0");
  CHECK(done.exit_code == 2);
  CHECK_THAT(done.out, Catch::Contains("of 2 specs, 1 passed"));
}

TEST_CASE_METHOD(Command, "each filter must match something") {
  CHECK(tool("pass.json flaky.json --seed 0 --filter relu --filter PASS").exit_code == 0);
  const Finished done = tool("pass.json flaky.json --seed 0 --filter relu --filter lnear");
  CHECK(done.exit_code == 2);
  CHECK_THAT(done.err, Catch::Contains("\"lnear\""));
}

TEST_CASE_METHOD(
    Command,
    "an optional kernel is skipped for what the machine lacks, and not for its own error") {
  write("spec.json", R"({"op": "relu", "inputs": {"data": [9]}, "seed": 0, "contexts": ["cpu:f32",
      {"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "k", "args": ["output"], "optional": true}]})");
  write("k.cpp", "#include <some/vendor.h>\nvoid k(float*) {}\n");
  CHECK(tool("spec.json").exit_code == 0);
  write("k.cpp", "void k(float* y) { y[0] = ; }\n");
  CHECK(tool("spec.json").exit_code == 3);
}

TEST_CASE_METHOD(Command,
                 "a recording without a gradient says so, and fails where it was asked for") {
  const Tensor output(DType::f32, {1}, std::vector{6.0});
  const Tensor a_grad(DType::f32, {1}, std::vector{3.0});
  const auto judge = [&](const std::string& keys) {
    write(
        "spec.json",
        R"({"op": "mul", "inputs": {"a": {"values": [2]}, "b": {"values": [3]}}, "head_grad": "ones", "seed": 0,
        "contexts": [{"backend": "recorded", "dtype": "f32", "file": "r.safetensors"}])" +
            keys + "}");
    return tool("spec.json --report junit.xml");
  };

  write_tensors("r.safetensors", {{"output", &output}});
  CHECK_THAT(judge(R"(, "grad_req": "write")").out,
             Catch::EndsWith("PASS: seed 0, forward only on ctx 0\n"));
  CHECK_THAT(shell("cat junit.xml").out, Catch::Contains(R"(value="forward only on ctx 0")"));

  write_tensors("r.safetensors", {{"output", &output}, {"a.grad", &a_grad}});
  CHECK_THAT(judge("").out, Catch::EndsWith("some gradients not compared on ctx 0\n"));
  CHECK(judge(R"(, "grad_req": {"a": "write"})").exit_code == 0);
  const Finished asked = judge(R"(, "grad_req": {"b": "write"})");
  CHECK(asked.exit_code == 3);
  CHECK_THAT(asked.err, Catch::Contains("ctx 0 gave no b.grad"));
}

TEST_CASE_METHOD(Command, "a recording of inference is judged as inference") {
  const auto judge = [&](double second, const std::string& phase, const std::string& options = "") {
    // (x - running_mean) / sqrt(running_var), with no eps.
    const Tensor output(DType::f32, {2, 1}, std::vector{1.0, second});
    write_tensors("r.safetensors", {{"output", &output}});
    write("spec.json", R"({"op": "batch_norm", "attrs": {"eps": 0}, "seed": 0, "grad_req": "null",
        "inputs": {"data": {"values": [[3], [9]]}, "running_mean": {"values": [1]}, "running_var": {"values": [4]}},
        "contexts": ["cpu:f64", {"backend": "recorded", "dtype": "f32", "file": "r.safetensors", "phase": ")" +
                           phase + "\"}]}");
    return tool("spec.json " + options).exit_code;
  };
  const std::string tolerance = GENERATE("", "--tolerance pytorch");
  CHECK(judge(4, "predict", tolerance) == 0);
  CHECK(judge(4.01, "predict", tolerance) == 1);
  CHECK(judge(4, "train", tolerance) == 1);
}

}  // namespace
}  // namespace consistency::test
