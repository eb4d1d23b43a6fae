#include "libconsistency/bounds/sample.hpp"
#include "libconsistency/run/draws.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

Spec sampled(const std::string& text, Index count) {
  return cases_of(text, {.sample = count}).front();
}

}  // namespace

TEST_CASE("a sample has about the size asked for, every corner, and the edges of tiles") {
  const Shape shape = GENERATE(Shape{100'000}, Shape{300, 1000}, Shape{7, 130, 200},
                               Shape{1, 32, 500, 128}, Shape{5, 6, 7, 8, 9, 10}, Shape{50'000, 3});
  const bool is_dear = GENERATE(false, true);
  CAPTURE(shape, is_dear);
  const ElementSet sample = Sampling{4000, 1}.grid(shape, is_dear);
  CHECK(sample.count() > (is_dear ? 1500 : 3000));
  CHECK(sample.count() < 5000);

  std::vector<std::set<Index>> positions(shape.size());
  int corners = 0;
  for (const Index i : sample) {
    const Shape place = unravel(i, shape);
    bool is_corner = true;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      positions[axis].insert(place[axis]);
      is_corner &= place[axis] == 0 || place[axis] == shape[axis] - 1;
    }
    corners += is_corner ? 1 : 0;
  }
  CHECK(corners == 1 << std::ranges::count_if(shape, [](Index length) { return length > 1; }));
  for (std::size_t axis = std::max<std::size_t>(shape.size(), 2) - 2; axis < shape.size(); ++axis) {
    const Index last_tile = (shape[axis] - 1) / 64 * 64;
    if (last_tile > 0)
      CHECK((positions[axis].contains(last_tile - 1) && positions[axis].contains(last_tile)));
  }
  CHECK(sample.without(Sampling{4000, 1}.grid(shape, is_dear)).is_empty());
  CHECK_FALSE(sample.without(Sampling{4000, 2}.grid(shape, is_dear)).is_empty());
}

TEST_CASE("a sample of any count is possible for any shape") {
  for (const Shape& shape :
       {Shape{}, Shape{0, 9}, Shape{2}, Shape{3, 1}, Shape{9, 70}, Shape{5, 5, 5}}) {
    for (Index count = 1; count < 700; count += 1 + count / 3) {
      const ElementSet sample = Sampling{count, 0}.grid(shape);
      CAPTURE(shape, count);
      REQUIRE(sample.count() >= std::min(count / 2, element_count(shape)));
      REQUIRE(sample.count() <= std::min(2 * count + 16, element_count(shape)));
    }
  }
}

TEST_CASE("a sampled run passes every operator, and judges part of each large tensor") {
  Index sampled_tensors = 0;
  for (const auto& file : specs_in("configs/operators")) {
    const Spec spec = load(file, {.contexts = {"cpu:f32"}, .sample = 20}).front();
    CAPTURE(file);
    const CaseReport report = sweep(spec, builtins(), {});
    CHECK(report.summary.runs == 1);
    CHECK(report.summary.failed == 0);
    for (const Sensitivity& tensor : report.summary.sensitivities)
      sampled_tensors += tensor.judged < tensor.elements ? 1 : 0;
  }
  CHECK(sampled_tensors > 30);
}

TEST_CASE("a sample finds a fault at an edge, and a NaN anywhere") {
  const Spec spec = sampled(
      R"({"op": "matmul", "inputs": {"a": [150, 32], "b": [32, 200]}, "contexts": ["cpu:f32"]})",
      1000);
  const auto wrong_at = [&](Index element, double error) {
    const auto change = [=](Index i, double x) { return i == element ? x + error : x; };
    return check(fused(spec, 0, "output", change));
  };
  for (const Index element : {0, 199, 149 * 200 + 77, 77 * 200 + 199, 128 * 200 + 191})
    CHECK(failure_on(wrong_at(element, 1), "output").location == unravel(element, {150, 200}));

  const Index unseen = *ElementSet::all(30'000).without(Sampling{1000, 0}.grid({150, 200})).begin();
  CHECK_THAT(text_of(wrong_at(unseen, 1)), Catch::Contains("PASS: seed 0, on a sample"));
  for (const double error : {NAN, INFINITY}) {
    const Failure failure = failure_on(wrong_at(unseen, error), "output");
    CHECK(failure.location == unravel(unseen, {150, 200}));
    CHECK_THAT(explanation_of(failure), Catch::Contains("sampled elements"));
  }
}

TEST_CASE("a sample of attention judges each gradient") {
  const Spec spec = sampled(R"({"op": "attention", "contexts": ["cpu:bf16"],
      "inputs": {"query": [8, 40, 16], "key": [4, 50, 16], "value": [4, 50, 16]}})",
                            300);
  CHECK(check(fused(spec)).summary.failed == 0);
  for (const char* name : {"output", "query.grad", "key.grad", "value.grad"}) {
    const CaseReport report =
        check(fused(spec, 0, name, [](Index /*i*/, double x) { return 1.3 * x; }));
    CHECK(report.summary.failures.size() == 1);
    CHECK(failure_on(report, name).failed > 100);
  }
}

TEST_CASE("drawing straight into a dtype gives the values that rounding a draw does") {
  Spec spec = parse(R"({"op": "add", "contexts": ["cpu:bf16"], "inputs":
      {"a": {"shape": [70001], "dist": "normal", "mean": 3}, "b": {"shape": [70001], "dist": "uniform"}}})");
  spec.edges = GENERATE(false, true);
  const SourceFormats formats = source_formats(spec, spec.contexts[0].precision);
  const Tensors whole =
      round_sources(spec, with_edges(spec, draw_sources(spec, 5), formats, 5), formats);
  const Tensors in_pieces = draw_sources_for(spec, formats, 5);
  for (const TensorId id : spec.program.sources()) CHECK(identical(*whole[id], *in_pieces[id]));
}

TEST_CASE_METHOD(Command, "a report says how much was sampled, and its command samples again") {
  write("big.json", R"({"op": "relu", "inputs": {"data": [200, 300]}, "contexts": ["cpu:f32"]})");
  const nlohmann::json one =
      report_of("consistency-check big.json --seed 1 --sample 500")["cases"][0];
  CHECK(one["sample"] == 500);
  CHECK(one["command"] == "consistency-check big.json --sample 500");
  CHECK(one["tensors"][0]["elements"] == 60'000);
  CHECK(one["tensors"][0]["judged"] < 600);
  CHECK(report_of("consistency-check big.json --seed 1")["cases"][0]["tensors"][0]["judged"] ==
        60'000);

  const std::string sweep = "big.json --seeds 0..4 --sample 500";
  for (const char* shard : {"0", "1"})
    tool(sweep + " --shard " + shard + "/2 --report s" + shard + ".json");
  CHECK(tool("merge s0.json s1.json").out == tool(sweep + " --format json").out);
  CHECK(tool("big.json --sample 0").exit_code == 2);
}

TEST_CASE("a sampled run is estimated at twice its tensors") {
  const Spec spec = sampled(
      R"({"op": "relu", "inputs": {"data": [2147483648]}, "grad_req": "null", "contexts": ["cpu:f16"]})",
      10'000);
  CHECK(estimated_bytes(spec) <= 2 * (std::uint64_t{8} << 30) + 1'000'000'000);
}

}  // namespace consistency::test
