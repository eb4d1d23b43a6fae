#include "tests/support/command.hpp"
#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

// The program itself, through a shell.
namespace consistency::test {
namespace {

const std::string failing_run =
    "configs/reports/deform_conv_1969284661.json --context cpu:f64 --context cpu:f32";

bool has_device() { return builtins().find_backend("cuda")->availability().available; }

}  // namespace

TEST_CASE_METHOD(Command, "the JSON report has the promised fields") {
  const Finished done = tool(failing_run + " --format json --report out.json");
  CHECK(done.exit_code == 1);
  CHECK(done.out == io::read_file(path("out.json")));
  const auto report = nlohmann::json::parse(done.out);
  CHECK(report["version"] == 1);
  CHECK(report["verdict"] == "fail");
  CHECK(report["seeds"] ==
        nlohmann::json::parse(
            R"({"run": 1, "failed": 1, "failing": [1969284661], "first": 1969284661})"));
  const auto& failure = report["failures"].at(0);
  const auto expected = nlohmann::json::parse(
      R"({"seed": 1969284661, "phase": "train", "tensor": "offset.grad", "a_context": 1,
      "b_context": 0, "location": [0, 10, 0, 1], "cause": "discontinuity", "wrong_contexts": []})");
  for (const auto& field : expected.items()) CHECK(failure[field.key()] == field.value());
  CHECK(failure["error"].get<double>() == Approx(1540.52));
  CHECK(failure["a"].get<double>() == Approx(-2.890014));
  CHECK(failure["b"].get<double>() == Approx(2.496659));
}

TEST_CASE_METHOD(
    Command, "failures come worst first, from both passes and every pair, and each reproduces") {
  const std::string name = "it's a $pec.json";
  write(
      name,
      R"({"op": "linear", "inputs": {"data": [4, 99], "weight": [3, 99]}, "matrix": {"inputs.bias": [null, [3]]},
                  "contexts": ["cpu:f64", "cpu:f32", "cpu:f16"], "tolerance": {"rtol": 0, "atol": 0}})");
  const auto failures =
      report_of("consistency-check " + shell_word(name) +
                R"( --seeds 3..5 --tolerance '{"rtol": 0, "atol": 1e-9}')")["failures"];
  std::set<std::string> phases;
  for (std::size_t i = 0; i < failures.size(); ++i) {
    phases.insert(failures[i]["phase"]);
    if (i > 0) REQUIRE(failures[i]["error"] <= failures[i - 1]["error"]);
  }
  CHECK(phases == std::set<std::string>{"predict", "train"});
  CHECK(report_of(failures[0]["reproduce"])["failures"][0]["error"] == failures[0]["error"]);
}

TEST_CASE_METHOD(Command, "exit codes: 2 wins, then 1, then 3") {
  write("bad.json", "{");
  write("empty.json", R"({"op": "relu", "inputs": {"data": [0]}, "contexts": ["cpu:f32"]})");
  write(
      "fail.json",
      R"({"op": "linear", "inputs": {"data": [4, 99], "weight": [3, 99]}, "contexts": ["cpu:f64", "cpu:f32"],
                         "tolerance": {"rtol": 0, "atol": 0}})");
  CHECK(tool("pass.json").exit_code == 0);
  CHECK(tool("pass.json empty.json").exit_code == 3);
  CHECK(tool("empty.json fail.json pass.json").exit_code == 1);
  CHECK(tool("fail.json bad.json empty.json").exit_code == 2);
  CHECK(report_of("consistency-check bad.json")["verdict"] == "error");
  CHECK(tool("pass.json >/dev/full").exit_code == 2);

  const Finished bad = tool("bad.json");
  CHECK(bad.out.empty());
  CHECK(std::ranges::count(bad.err, '\n') == 1);
}

TEST_CASE_METHOD(Command, "cuda needs a device, and gpu says what it ran on") {
  const int without = has_device() ? 0 : 3;
  CHECK(tool("pass.json --context cpu:f32 --context cuda:f32").exit_code == without);
  CHECK(tool("pass.json --context gpu:f32 --require-gpu").exit_code == without);
  const std::string optional =
      R"( --context '{"backend": "cuda", "dtype": "f32", "optional": true}')";
  CHECK(tool("pass.json" + optional).exit_code == without);
  CHECK(tool("pass.json --context cpu:f32 --tolerance mxnet" + optional).exit_code == without);

  const auto report = report_of("consistency-check pass.json --context gpu:f32" + optional);
  CHECK(report["verdict"] == "pass");
  CHECK(report["cases"][0]["contexts"][0]["backend"] == (has_device() ? "cuda" : "cuda-sim"));
  CHECK(report["cases"][0]["contexts"][1]["ran"] == has_device());
}

TEST_CASE_METHOD(Command, "the seed comes from the flag, the environment, the spec, or afresh") {
  write("seeded.json", passing + R"(, "seed": 18446744073709551615})");
  const auto seed = [&](const std::string& command) {
    return report_of(command)["seeds"]["first"].get<Seed>();
  };
  CHECK(seed("CONSISTENCY_SEED=2 MXNET_TEST_SEED=3 consistency-check seeded.json --seed 1") == 1);
  CHECK(seed("CONSISTENCY_SEED=2 MXNET_TEST_SEED=3 consistency-check seeded.json") == 2);
  CHECK(seed("MXNET_TEST_SEED=3 consistency-check seeded.json") == 3);
  CHECK(seed("consistency-check seeded.json") == UINT64_MAX);

  const Finished fresh = tool("pass.json");
  const std::string chosen(trim(fresh.err.substr(fresh.err.rfind(' '))));
  CHECK(fresh.out == tool("pass.json --seed " + chosen).out);
  CHECK(fresh.out != tool("pass.json").out);
}

TEST_CASE_METHOD(Command,
                 "a sweep's report depends on neither the jobs nor the processor's features") {
  const std::string sweep =
      "consistency-check configs/reports/roi_align_backward.json --context cpu:f64 --context "
      "cuda-sim:f32 --seeds 5..45 --format json";
  const std::string alone = shell(sweep + " --jobs 1").out;
  CHECK(nlohmann::json::parse(alone)["seeds"]["run"] == 40);
  CHECK(shell(sweep + " --jobs 5").out == alone);
  CHECK(shell("GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-FMA " + sweep).out == alone);

  const auto stopped = nlohmann::json::parse(shell(sweep + " --jobs 5 --fail-fast").out)["seeds"];
  CHECK(stopped["failing"] ==
        nlohmann::json::array({nlohmann::json::parse(alone)["seeds"]["failing"].at(0)}));
}

TEST_CASE_METHOD(Command, "bad arguments get exit 2 and a remedy") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "name a spec"},
      {"missing.json", "missing.json cannot be read"},
      {"pass.json --sede 1", R"(Did you mean "--seed"?)"},
      {"pass.json --seed=-1", "is not a seed"},
      {"pass.json --seed ''", "is not a seed"},
      {"pass.json --seeds 5..5", "holds no seed"},
      {"pass.json --seed 1 --seeds 0..2", "excludes"},
      {"pass.json --context cpu:f33", "--context: unknown dtype"},
      {"pass.json --case 1", "has 1 case"},
      {"pass.json --report no/folder.json", "is missing or cannot be written"},
      {"pass.json ops", "must come first"},
      {"pass.json --for soon", "is not a time"},
      {"pass.json --for 0s", "is not a time"},
      {"pass.json --shard 4/4", "is not a shard"},
      {"pass.json --shard 0/2", "each shard would pick another seed"},
      {"pass.json --shard 0/2 --seeds 0..", "a range with an end"},
      {"pass.json --filter nothing", "no case matches"},
      {"pass.json --report out.txt", "must end in .json, .xml or .html"},
      {"pass.json --save pass.json/x", "cannot be made or written"},
      {"pass.json --suggest-tolerance", "compares pairs"},
      {"flaky.json --suggest-tolerance --flake-rate 5", "is not a rate"},
      {"merge pass.json", "Use a whole JSON report"},
      {"init lineer", R"(Did you mean "linear"?)"},
      {"configs/reports/deform_conv_search.json --seed 4294967296",
       "too large for the numpy generator"},
  };
  for (const auto& [arguments, message] : cases) {
    const Finished done = tool(arguments);
    CAPTURE(arguments);
    CHECK(done.exit_code == 2);
    CHECK_THAT(done.err, Catch::Contains(message));
  }
}

TEST_CASE_METHOD(Command, "init gives a passing spec for every operator that ops lists") {
  const std::string listing = tool("ops").out;
  for (const Operator& op : builtins().operators) {
    CHECK_THAT(listing, Catch::Contains(op.name + "\n  " + op.summary));
    const Finished done =
        shell("consistency-check init " + op.name + " | consistency-check - --seed 1");
    CHECK(done.exit_code == 0);
    CHECK_THAT(done.out, Catch::Contains("Largest error, as a share of its tolerance") &&
                             !Catch::Contains("Warning: output"));
  }
}

TEST_CASE_METHOD(Command, "validate, contexts, --help and --version") {
  CHECK_THAT(tool("validate configs/").out, Catch::Contains("rmsprop.json: valid, 144 cases"));
  write("bad.json", passing + R"(, "sead": 1})");
  CHECK(tool("validate pass.json bad.json").exit_code == 2);
  CHECK_THAT(tool("contexts").out, Catch::Contains("cuda-sim   available"));
  CHECK_THAT(tool("--help").out, Catch::Contains("Examples:") && Catch::Contains("--seeds A..B"));
  CHECK_THAT(tool("--version").out, Catch::Matches("consistency-check [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

TEST_CASE_METHOD(Command, "colour is for a terminal only, and a spec's text cannot add any") {
  write("loud.json", passing + R"(, "name": "\u001b[31mred", "seed": 1})");
  CHECK_THAT(tool("loud.json").out, !Catch::Contains("\x1b") && Catch::Contains("\\x1b[31mred"));
  CHECK_THAT(on_terminal("consistency-check loud.json"), Catch::Contains("\x1b[1;32mPASS"));
  CHECK_THAT(on_terminal("consistency-check loud.json", "NO_COLOR=1"),
             Catch::Contains("PASS") && !Catch::Contains("\x1b"));
}

}  // namespace consistency::test
