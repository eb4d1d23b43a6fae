#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {

using nlohmann::json;

TEST_CASE_METHOD(Command,
                 "a suggested tolerance keeps its flake rate on other seeds, and is not slack") {
  write(
      "derived.json",
      R"({"op": "linear", "inputs": {"data": [2, 40], "weight": [3, 40]}, "contexts": ["cpu:f64", "cpu:f32"]})");
  const json suggestion = report_of(
      "consistency-check derived.json --seeds 0..1000 --suggest-tolerance --flake-rate 5%")
      ["cases"][0]["suggestion"];
  CHECK(suggestion["flake_rate"] <= 0.05);
  const auto failures_under = [&](double scale) {
    const json& f32 = suggestion["tolerance"]["f32"];
    const json tolerance{{"rtol", scale * f32["rtol"].get<double>()},
                         {"atol", scale * f32["atol"].get<double>()}};
    return report_of("consistency-check derived.json --seeds 1000..1600 --tolerance " +
                     shell_word(tolerance.dump()))["seeds"]["failed"];
  };
  CHECK(failures_under(1) <= 30);
  CHECK(failures_under(0.5) > 30);
}

TEST_CASE_METHOD(Command, "a tolerance that must cover a jump is shown to miss real faults") {
  const Finished done = tool(
      "configs/reports/deform_conv_search.json --context cpu:f64 --context cpu:f32 --seeds "
      "2540..2545 "
      "--suggest-tolerance --flake-rate 1e-4");
  CHECK_THAT(done.out, Catch::Contains("It would miss") && Catch::Contains("TF32 inputs, in f32") &&
                           Catch::Contains("To show a rate of 0.0001 takes at least 29956 seeds"));
}

TEST_CASE_METHOD(Command, "a suggestion leaves out a context that was skipped") {
  const Finished done = shell(
      R"(CUDA_VISIBLE_DEVICES=-1 consistency-check flaky.json --seeds 0..10 --suggest-tolerance \
      --context cpu:f64 --context cpu:f32 --context '{"backend": "cuda", "dtype": "f16", "optional": true}')");
  CHECK_THAT(done.out, Catch::Contains("Suggested") && !Catch::Contains("unknown"));
}

TEST_CASE_METHOD(Command, "a suggested rtol is at least one ULP") {
  const json report = report_of(
      "consistency-check flaky.json --seeds 0..20 --suggest-tolerance --context cpu:f32 --context "
      "cpu:f16");
  CHECK(report["cases"][0]["suggestion"]["tolerance"]["f16"]["rtol"] >= 0x1p-10);
}

}  // namespace consistency::test
