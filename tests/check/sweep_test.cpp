#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/report/rate.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"

// Runs of many seeds.
namespace consistency::test {

using nlohmann::json;

TEST_CASE("a failure rate has its exact interval") {
  // From R's binom.test(2, 10000) and binom.test(7, 20), and from 1 - 0.05^(1/n).
  CHECK(rate_of(2, 10000).low == Approx(2.4222e-5).epsilon(1e-4));
  CHECK(rate_of(2, 10000).high == Approx(7.2228e-4).epsilon(1e-4));
  CHECK(rate_of(7, 20).low == Approx(0.15391).epsilon(1e-4));
  CHECK(rate_of(7, 20).high == Approx(0.59219).epsilon(1e-4));
  CHECK(rate_of(0, 1000).high == Approx(1 - std::pow(0.05, 1e-3)));
  CHECK(rate_of(5, 5).high == 1);
}

TEST_CASE_METHOD(Command, "the summary agrees with the seeds run one by one") {
  const Spec spec = parse(flaky + "}");
  std::map<std::string, std::pair<std::set<Seed>, std::pair<double, Seed>>> groups;
  std::vector<Seed> failing;
  std::pair<double, Seed> nearest;
  for (Seed seed = 0; seed < 300; ++seed) {
    const SweepSummary summary = check(spec, seed).summary;
    if (!summary.failures.empty()) failing.push_back(seed);
    for (const Margin& margin : summary.margins)
      nearest = summary.failures.empty() ? std::max(nearest, {margin.share, seed}) : nearest;
    for (const Failure& failure : summary.failures) {
      auto& [seeds, worst] =
          groups[failure.tensor + std::string(name_of(failure.explanation.cause))];
      seeds.insert(seed);
      worst = std::max(worst, {failure.error, seed});
    }
  }
  REQUIRE((failing.size() > SweepSummary::most_detailed_seeds && failing.size() < 290));

  const json report = report_of("consistency-check flaky.json --seeds 0..300");
  const json& summary = report["cases"][0]["summary"];
  CHECK(report["seeds"]["failing"] == failing);
  CHECK(summary["failure_rate"]["estimate"] == static_cast<double>(failing.size()) / 300);
  CHECK(summary["nearest_pass"]["seed"] == nearest.second);
  REQUIRE(summary["groups"].size() == groups.size());
  std::set<Seed> detailed;
  for (const json& failure : report["failures"]) detailed.insert(failure["seed"].get<Seed>());
  CHECK(detailed.size() <= SweepSummary::most_detailed_seeds + groups.size());
  for (const json& group : summary["groups"]) {
    const auto& [seeds, worst] =
        groups.at(group["tensor"].get<std::string>() + group["cause"].get<std::string>());
    CHECK(group["seeds"] == seeds.size());
    CHECK(group["worst_seed"] == worst.second);
    CHECK(detailed.contains(worst.second));
  }

  CHECK(tool("flaky.json --seeds 0..300 --quiet").out ==
        fmt::format("{}\n", fmt::join(failing, "\n")));
  CHECK(tool("flaky.json --seeds 0..300 --jobs 7").out ==
        tool("flaky.json --seeds 0..300 --jobs 1").out);
  CHECK_THAT(tool("pass.json --seeds 0..1000").out,
             Catch::Contains("rules out a rate above 0.299% (1 in 334)"));
}

TEST_CASE("a summary stays bounded however many seeds fail") {
  SweepSummary all;
  for (Seed seed = 0; seed < SweepSummary::most_listed_seeds + 500; ++seed) {
    SeedResult one;
    one.seed = seed;
    one.add(Failure{.tensor = "output", .error = 2 + static_cast<double>(seed % 977)});
    all.add(std::move(one));
  }
  CHECK(all.failed == SweepSummary::most_listed_seeds + 500);
  CHECK(all.failing.size() == SweepSummary::most_listed_seeds);
  CHECK(all.failures.size() == SweepSummary::most_detailed_seeds);
  CHECK(all.groups.at(0).worst_seed == 976);
}

TEST_CASE_METHOD(Command, "one large seed has the same report on any threads and vector code") {
  write("large.json",
        R"({"graph": [{"op": "linear", "inputs": {"data": "x", "weight": "w"}, "output": "y"},
      {"op": "softmax", "attrs": {"dim": -1}, "inputs": {"data": "y"}, "output": "p"}],
      "inputs": {"x": [1100, 17], "w": [67, 17]}, "contexts": ["cpu:f32", "cpu:bf16"], "seed": 3})");
  const std::string run = "consistency-check large.json --format json --tolerance " +
                          GENERATE(as<std::string>(), "derived", "mxnet");
  const Finished alone = shell(run + " --jobs 1");
  CHECK(json::parse(alone.out)["cases"][0]["margins"].size() == 3);
  CHECK(shell(run + " --jobs 3").out == alone.out);
  CHECK(shell("CONSISTENCY_ISA=avx2 " + run).out == alone.out);
  CHECK(shell("CONSISTENCY_ISA=baseline " + run).out == alone.out);
}

TEST_CASE_METHOD(Command,
                 "a timed run shares its time between cases, and stops at the end of a range") {
  const json timed = report_of("consistency-check pass.json ./pass.json --seed 5 --for 600ms");
  CHECK(timed["verdict"] == "pass");
  CHECK(timed["seeds"]["first"] == 5);
  CHECK(timed["cases"].size() == 2);
  for (const json& one : timed["cases"]) CHECK(one["seeds"]["run"] >= 1);
  CHECK(timed["seeds"]["run"] > 1);
  CHECK(report_of("consistency-check pass.json --seeds 0..7 --for 1h")["seeds"]["run"] == 7);
}

TEST_CASE_METHOD(Command, "an interrupted sweep reports what ran, and how to continue") {
  const std::string signal = GENERATE("INT", "TERM");
  const Finished done = shell(
      "timeout --preserve-status -s " + signal +
      " 1.5 consistency-check pass.json flaky.json --seeds 3..100000000000 --report out.json");
  CHECK(done.exit_code == 3);
  const json report = json::parse(io::read_file(path("out.json")));
  REQUIRE(report["cases"].size() == 1);
  const std::string rest = fmt::format("consistency-check pass.json --seeds {}..100000000000",
                                       3 + report["seeds"]["run"].get<Seed>());
  CHECK(report["cases"][0]["resume"] == rest);
  CHECK_THAT(done.err, Catch::Contains("To continue: " + rest) && Catch::Contains("did not start"));
}

TEST_CASE_METHOD(Command, "a terminal gets a progress bar, and a map of a failure") {
  CHECK_THAT(on_terminal("consistency-check pass.json --seed 0 --for 1500ms"),
             Catch::Contains("░") && Catch::Contains(" left"));
  CHECK(tool("pass.json --seed 0 --for 300ms").err.empty());
  CHECK_THAT(on_terminal("consistency-check configs/reports/deform_conv_1969284661.json --context "
                         "cpu:f64 --context cpu:f32"),
             Catch::Contains("offset.grad[0, 10, :, :]") &&
                 Catch::Contains("    ·█·\r\n    ···\r\n    ···\r\n"));
}

TEST_CASE_METHOD(Command, "a closed pipe or a full disk is an error") {
  CHECK(shell("bash -o pipefail -c 'consistency-check flaky.json --seeds 0.. --quiet | head -n 1'")
            .exit_code == 2);
  const Finished full =
      shell("ln -s /dev/full full.html && consistency-check pass.json --seed 0 --report full.html");
  CHECK(full.exit_code == 2);
  CHECK_THAT(full.err, Catch::Contains("full.html cannot be written"));
}

TEST_CASE_METHOD(Command, "a timed sweep says how few seeds its slowest case ran") {
  write("uneven.json", passing + R"(, "matrix": {"inputs.data": [[9], [300000]]}})");
  CHECK_THAT(tool("uneven.json --seed 0 --for 400ms").out, Catch::Contains("(as few as "));
}

TEST_CASE("a context that cannot run does not make --fail-fast depend on the jobs") {
  const Catalogue catalogue =
      with_fault({"relu", [](const Call&, const auto&) {
                    std::this_thread::sleep_for(std::chrono::milliseconds(5));
                    throw KernelFault("it crashed");
                  }});
  const Spec spec = parse(R"({"op": "relu", "inputs": {"data": [9]}, "contexts": ["faulty:f32",
      {"backend": "python", "dtype": "f32", "call": "a:b", "python": "/nowhere"}]})",
                          catalogue);
  const CaseReport report =
      sweep(spec, catalogue, {.seed_count = 100, .jobs = 8, .fail_fast = true});
  CHECK(report.has(Problem::Kind::cannot_test));
  CHECK(report.summary.failed == 1);
}

}  // namespace consistency::test
