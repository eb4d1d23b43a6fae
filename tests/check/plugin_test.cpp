#include "libconsistency/external/resources.hpp"
#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {
namespace {

struct Plugin : Scratch {
  /// Builds tests/kernels/multiply.c with these flags, and checks it on `body`.
  Finished run(const std::string& flags, const std::string& body,
               const std::string& contexts = "") const {
    write("spec.json",
          "{" + body + R"(, "contexts": [{"backend": "plugin", "dtype": "f32", "file": "k.so"})" +
              contexts + "]}");
    return shell("cc -std=c99 -Wall -Werror -shared -fPIC -o k.so " + flags + " -I" +
                 shell_word(external::resource("include").string()) + " " +
                 shell_word(source_path("tests/kernels/multiply.c").string()) +
                 " && consistency-check spec.json --seed 0");
  }
};

std::string product_with(const std::string& layout) {
  return R"("op": "mul", "inputs": {"a": {"shape": [3, 5], "layout": ")" + layout +
         R"("}, "b": [3, 5]})";
}

const std::string product = product_with("contiguous");

std::string binding_error(const std::string& keys) {
  return bad_input_from([&] {
    parse(
        R"({"op": "layer_norm", "inputs": {"data": [2, 3]}, "contexts": [{"backend": "source", "dtype": "f32", "file": "/dev/null", )" +
        keys + "}]}");
  });
}

}  // namespace

TEST_CASE_METHOD(Plugin, "a plug-in gets each layout, and each grad_req") {
  for (const std::string layout : {"transposed", "strided", "padded", "misaligned"}) {
    CAPTURE(layout);
    const Finished done = run(
        "", product_with(layout) + R"(, "grad_req": {"a": "add", "b": "null"})", R"(, "cpu:f32")");
    CHECK(done.exit_code == 0);
    CHECK_THAT(done.out,
               Catch::Contains("a.grad") && Catch::Contains("ctx 1  takes no strides for a"));
    CHECK(run("-DIGNORES_STRIDES", product_with(layout)).exit_code ==
          (layout == "misaligned" ? 0 : 1));
  }
  CHECK_THAT(run("-DIGNORES_ADD", product + R"(, "grad_req": "add")").out,
             Catch::Contains("the backward call overwrote"));
}

TEST_CASE_METHOD(Plugin, "a plug-in that cannot run says why, with exit 3") {
  const Finished other = run("", R"("op": "relu", "inputs": {"data": [3]})");
  CHECK(other.exit_code == 3);
  CHECK_THAT(other.err, Catch::Contains("only mul"));
  CHECK_THAT(run("-DVERSION=2", product).err, Catch::Contains("a later version"));
  CHECK_THAT(shell("echo text > k.so; consistency-check spec.json --seed 0").err,
             Catch::Contains("k.so"));
}

TEST_CASE_METHOD(Plugin, "with no definition, contexts are compared and no side is blamed") {
  const std::string custom = R"("op": "custom", "inputs": {"a": [3, 5], "b": [3, 5]})";
  const std::string fixed = custom + R"(, "tolerance": "pytorch")";
  const std::string second = R"(, {"backend": "plugin", "dtype": "f32", "file": "k.so")";
  CHECK(run("", fixed, second + "}").exit_code == 0);
  const Finished differing = run("", fixed, second + R"(, "forward": "doubled_forward"})");
  CHECK(differing.exit_code == 1);
  CHECK_THAT(differing.out, Catch::Contains("Cause: unknown."));
  CHECK_THAT(run("", custom).err, Catch::Contains("without a definition"));
  CHECK(run("", fixed, R"(, "cpu:f32")").exit_code == 3);
}

TEST_CASE_METHOD(Scratch, "power gives no credit for a gradient that a kernel lacks") {
  const Finished done = shell(
      "consistency-check init relu --source > s.json && consistency-check power s.json --seed 0");
  CHECK_THAT(done.out, Catch::Contains("zero gradient, f32: data.grad") &&
                           !Catch::Contains("factor, f32: output"));
}

TEST_CASE("a mistake in a kernel's keys is named") {
  const auto with_args = [](const std::string& args) {
    return binding_error(R"("call": "f", "args": [)" + args + "]");
  };
  CHECK(
      with_args(
          R"("output", "mean", "bias", "data.shape[-1] * 2 + 1", "1 / eps", 7, null, "stream")") ==
      "no error");
  CHECK_THAT(with_args(R"("ouput")"),
             Catch::Contains(R"(args[0]: unknown name "ouput". Did you mean "output"?)"));
  CHECK_THAT(with_args(R"("data.shape[2]")"), Catch::Contains("there are 2 to pick from"));
  CHECK_THAT(with_args(R"("data * 2")"), Catch::Contains("data.size"));
  CHECK_THAT(with_args(R"("output.grad")"), Catch::Contains(R"(only "backward")"));
  CHECK_THAT(binding_error(R"("call": "f")"), Catch::Contains(R"(needs "args")"));
  CHECK_THAT(binding_error(R"("call": "f(); g", "args": [])"),
             Catch::Contains("a function's name"));
  CHECK_THAT(binding_error(R"("call": "f", "args": [], "zeroed": ["outptu"])"),
             Catch::Contains(R"("output"?)"));
  CHECK_THAT(binding_error(R"("call": "f", "args": [], "isa": "avx2")"),
             Catch::Contains(R"(only a "onednn" context)"));
}

}  // namespace consistency::test
