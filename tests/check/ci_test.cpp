#include <fmt/format.h>

#include <consistency/check.hpp>
#include <random>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/report/report.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"

// What CI servers and clusters rely on.
namespace consistency::test {
namespace {

using nlohmann::json;

struct Shards : Command {
  /// The names of their reports.
  std::string run(const std::string& arguments, int count, const std::string& prefix = "s") const {
    std::string files;
    for (int i = count; i-- > 0;) {
      tool(fmt::format("{} --shard {}/{} --report {}{}.json", arguments, i, count, prefix, i));
      files += fmt::format(" {}{}.json", prefix, i);
    }
    return files;
  }
};

}  // namespace

TEST_CASE_METHOD(Shards, "merged shards give the report of one run") {
  write(
      "matrix.json",
      flaky +
          R"(, "matrix": {"inputs.bias": [null, [3]]}, "expected_failure": {"reason": "known", "tensor": "output"}})");
  write("empty.json", R"({"op": "relu", "inputs": {"data": [0]}, "contexts": ["cpu:f32"]})");
  write("bad.json", "{");
  const std::string arguments = GENERATE(
      "flaky.json pass.json --seeds 5..300",
      "matrix.json empty.json pass.json --seeds 0..2 --repeat 2",
      "pass.json flaky.json matrix.json --seeds 0..30 --fail-fast", "bad.json pass.json --seed 1");
  CAPTURE(arguments);
  const std::string files = run(arguments, 3);
  for (const std::string format : {" --format json", " --format text", " --format junit"}) {
    const Finished whole = tool(arguments + format);
    const Finished merged = tool("merge" + files + format);
    CHECK(merged.out == whole.out);
    CHECK(merged.err == whole.err);
    CHECK(merged.exit_code == whole.exit_code);
  }
}

TEST_CASE_METHOD(Shards, "merge refuses missing, doubled and mismatched shards") {
  run("pass.json --seeds 0..9", 3);
  run("pass.json --seeds 0..9", 2, "halves");
  run("pass.json --seeds 0..10", 3, "longer");
  run("pass.json --seeds 0..9 --context cpu:f16", 3, "f16_");
  run("pass.json flaky.json --seeds 0..9", 3, "more");
  tool("pass.json --seeds 0..9 --report whole.json");
  shell(
      "timeout --foreground 1 consistency-check pass.json --seeds 0..100000000000 --shard 0/1 "
      "--report cut.json");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"s0.json s2.json", "1 shard of 3 is missing: 1."},
      {"s0.json s1.json s1.json s2.json", "both shard 1/3"},
      {"s0.json halves1.json s2.json", "different runs"},
      {"s0.json longer1.json s2.json", "another spec, kernel, seeds"},
      {"s0.json f16_1.json s2.json", "another spec, kernel, seeds"},
      {"s0.json more1.json s2.json", "fewer cases"},
      {"s0.json whole.json", "is not a shard"},
      {"cut.json", "was interrupted"}};
  for (const auto& [files, message] : cases) {
    const Finished done = tool("merge " + files);
    CAPTURE(files);
    CHECK(done.exit_code == 2);
    CHECK_THAT(done.err, Catch::Contains(message));
  }
  CHECK(tool("merge s0.json s1.json s2.json").exit_code == 0);
  CHECK(tool("pass.json --seed 0 --shard 1/2").exit_code == 3);
}

TEST_CASE("a stored report opens whole, and a damaged one is refused or read") {
  const std::string stored = io::read_file(source_path("tests/fixtures/reports/version_1.json"));
  const json again = json::parse(json_report(read_report(stored, "report.json"))).flatten();
  const json fields = json::parse(stored).flatten();
  for (const auto& [field, value] : fields.items()) {
    if (field.find("/failure_rate/") == std::string::npos) REQUIRE(again.at(field) == value);
  }

  const std::vector<json> others{nullptr,        -1,  0, 1e30, "NaN", "", json::array(),
                                 json::object(), true};
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): seeded on purpose
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    json damaged = json::parse(stored);
    damaged[json::json_pointer(std::next(fields.begin(), random() % fields.size()).key())] =
        others[random() % others.size()];
    try {
      const std::vector<CaseReport> cases = read_report(damaged.dump(), "report.json");
      junit_report(cases);
      html_report(cases);
    } catch (const BadInput&) {
      ++refused;
    }
  }
  CHECK((refused > 50 && refused < 300));
}

TEST_CASE_METHOD(Command, "a filter picks cases by file, name, operator or cell") {
  write(
      "suite/a.json",
      passing +
          R"(, "name": "Wide", "matrix": {"inputs.data": [[2], [3, 4]], "op": ["relu", "tanh"]}})");
  write("suite/b.json", passing + "}");
  write("suite/.hidden/c.json", "{");
  const auto count = [&](const std::string& filters) {
    return report_of("consistency-check suite --seed 0 " + filters)["cases"].size();
  };
  CHECK(count("") == 5);
  CHECK(count("--filter wide") == 4);
  CHECK(count("--filter 'data=[3, 4]'") == 2);
  CHECK(count("--filter 'wide*[2]*tanh' --filter b.json") == 2);
}

TEST_CASE_METHOD(Command, "an expected failure passes with its reason, and hides no other") {
  const auto run = [&](const std::string& spec, const std::string& expected) {
    write("known.json", spec + R"(, "expected_failure": )" + expected + "}");
    return tool("known.json --seeds 0..40");
  };
  const Finished known = run(flaky, R"("no atol upstream")");
  CHECK(known.exit_code == 0);
  CHECK_THAT(known.out, Catch::Contains("Failed as expected: no atol upstream"));
  CHECK_THAT(tool("known.json --seeds 0..40 --format junit").out,
             Catch::Contains("<skipped message=\"Failed as expected"));
  CHECK(run(flaky, R"({"reason": "r", "tensor": "output"})").exit_code == 1);
  CHECK(run(flaky, R"({"reason": "r", "cause": "defect"})").exit_code == 1);
  CHECK(run(flaky, R"({"reason": "r", "context": 2})").exit_code == 2);
  CHECK(run(flaky, R"({"reason": "r", "cell": "attrs.x=1"})").exit_code == 2);
  const std::string two_cases = flaky + R"(, "matrix": {"inputs.bias": [null, [3]]})";
  CHECK(run(two_cases, R"({"reason": "r", "cell": "bias=null"})").exit_code == 1);
  CHECK(run(two_cases, R"({"reason": "r", "cell": "bias="})").exit_code == 0);
  CHECK(run(flaky, R"([{"reason": "r", "strict": true}, "r"])").exit_code == 2);
  CHECK(run(flaky, R"({"reason": "r", "tensor": "outptu"})").exit_code == 2);
  CHECK_THAT(
      run(passing, R"("fixed by now")").out,
      Catch::Contains("Expected to fail, and did not: fixed by now") && Catch::Contains("PASS"));
  CHECK(run(passing, R"({"reason": "r", "strict": true})").exit_code == 1);
}

TEST_CASE("an expected crash hides no other context's defect") {
  const Catalogue catalogue = with_fault({"relu", [](const Call& call, const auto& real) {
                                            if (call.results[0].dtype == DType::f64)
                                              throw KernelFault("it crashed");
                                            real(call);
                                            put(call.results[0], 0, 7);
                                          }});
  const std::string tolerance = GENERATE("derived", "pytorch");
  const Spec spec = parse(
      R"({"op": "relu", "inputs": {"data": [9]}, "contexts": ["faulty:f64", "cpu:f32", "faulty:f32"],
      "expected_failure": {"reason": "known", "context": 0}, "tolerance": ")" +
          tolerance + R"("})",
      catalogue);
  CHECK(failure_on(check(spec, 0, 1, catalogue), "output").explanation.wrong_contexts ==
        std::vector{2});
}

TEST_CASE_METHOD(Command, "a case that is refused hides no other case's failure") {
  write("big.json", flaky + R"(, "matrix": {"inputs.data": [[2000000, 40], [2, 40]]}})");
  const Finished done = tool("big.json --seeds 0..40 --max-memory 10M");
  CHECK(done.exit_code == 2);
  CHECK_THAT(done.out, Catch::Contains("Train Err") && Catch::Contains("--max-memory 10485760"));
  write(
      "drawn.json",
      R"({"op": "relu", "inputs": {"data": [{"one_of": [9000000, 2]}]}, "contexts": ["cpu:f32"]})");
  CHECK(tool("validate drawn.json --max-memory 10M").exit_code == 2);
}

TEST_CASE_METHOD(Command,
                 "GitHub gets an annotation for each failing case, and no command from a spec") {
  write("a,b.json", flaky + R"(, "name": "::error::50%\nforged"})");
  const Names lines = lines_of(tool("a,b.json pass.json --seeds 0..9 --format github").out);
  REQUIRE(lines.front().starts_with("::stop-commands::"));
  const auto resumed = std::ranges::find(lines, "::" + lines.front().substr(17) + "::");
  REQUIRE(lines.end() - resumed == 2);
  CHECK_THAT(lines.back(),
             Catch::StartsWith(
                 "::error file=a%2Cb.json,line=1,title=%3A%3Aerror%3A%3A50%25%0Aforged::seed "));
}

TEST_CASE_METHOD(Command, "git bisect run finds the commit that broke a kernel") {
  const std::string good =
      "void f(float* y, const float* x, int n) { for (int i = 0; i < n; ++i) y[i] = x[i] > 0 ? "
      "x[i] : 0; }";
  std::string bad = good;
  bad.replace(bad.find("i < n"), 5, "i < n / 4 * 4");
  write("repo/spec.json", R"({"op": "relu", "inputs": {"data": [9]},
      "contexts": [{"backend": "source", "dtype": "f32", "file": "k.cpp", "call": "f", "args": ["output", "data", "data.size"]}]})");
  const std::string git = "git -C repo -c user.name=test -c user.email=test@example.invalid ";
  shell(git + "init -q");
  int number = 0;
  for (const std::string& code :
       {good, good, std::string("does not compile"), good, bad, bad, bad}) {
    write("repo/k.cpp", fmt::format("{}  // {}\n", code, number));
    REQUIRE(shell(fmt::format("{0}add . && {0}commit -qm step{1}", git, number++)).exit_code == 0);
  }
  shell(git + "bisect start HEAD HEAD~6 && " + git + "checkout -q refs/bisect/bad~4");
  const Finished done = shell(git + "bisect run consistency-check spec.json --seed 0 --bisect");
  INFO(done.out << done.err);
  CHECK(shell(git + "log -1 --format=%s refs/bisect/bad").out == "step4\n");
  CHECK_THAT(shell(git + "bisect log").out, Catch::Contains("git bisect skip"));
  CHECK(tool("pass.json --bisect --no-such-option").exit_code == 128);
}

TEST_CASE("the library runs a spec, and a bad one is a result") {
  CHECK(check_file(source_path("configs/speed/roi_align.json"), {.seeds = 3}));
  const std::filesystem::path report = source_path("configs/reports/deform_conv_1969284661.json");
  const CheckResult failed = check_file(report, {.contexts = {"cpu:f64", "cpu:f32"}});
  CHECK(failed.exit_code == 1);
  CHECK(json::parse(failed.json)["failures"][0]["cause"] == "discontinuity");
  const CheckResult bad = check_text(R"({"op": "rellu", "inputs": {"data": [1]}})");
  CHECK(bad.exit_code == 2);
  CHECK_THAT(bad.text, Catch::Contains("Did you mean"));
  CHECK(!check_file(report, {.seeds = 0}));
}

TEST_CASE_METHOD(Command, "a report replaces no spec, and is not taken for one") {
  CHECK(tool("--seed 0 --report flaky.json pass.json").exit_code == 2);
  CHECK(io::read_file(path("flaky.json")) == flaky + "}");
  for (int run = 0; run < 2; ++run)
    CHECK(tool("pass.json --seed 0 --report out.json").exit_code == 0);
  CHECK_THAT(tool("out.json").err, Catch::Contains("this is a report"));
}

}  // namespace consistency::test
