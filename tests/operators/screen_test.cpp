#include <catch2/catch.hpp>

#include "libconsistency/bounds/solver.hpp"
#include "libconsistency/eval/evaluation.hpp"
#include "libconsistency/run/draws.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

using reference::Screen;

struct Counts {
  Index elements = 0;
  Index sure = 0;
  Index wider = 0;     ///< Than the tracked number's bound, which would accept a wrong kernel.
  Index narrower = 0;  ///< By over a fifth, which would overstate a share.
};

/// Holds each screened element to the tracked one. False where the screen ended early.
bool compare_numbers(const Spec& spec, DType dtype, Seed seed, Counts& counts) {
  const Precision precision = Precision::usual_for(dtype);
  const BoundInputs inputs{builtins().definitions.get(), &spec.program, precision,
                           own_sources(spec, precision, seed)};
  std::vector<TensorId> computed;
  std::vector<ElementRef> elements;
  std::map<TensorId, std::size_t> first_of;
  for (const Step& step : spec.program.steps) {
    for (const TensorId id : step.writes) {
      computed.push_back(id);
      first_of[id] = elements.size();
      for (Index i = 0; i < element_count(spec.program.tensors[id].shape); ++i)
        elements.push_back({Phase::train, id, i});
    }
  }
  const std::vector<reference::Estimate> tracked = Solver(inputs).estimates(elements);

  const reference::Evaluation<Screen>::Sinks count = [&](TensorId id) {
    return [&, first = first_of.at(id)](Index i, const Screen& number, double /*addend*/) {
      const reference::Estimate& full = tracked[first + i];
      const double sigma = std::sqrt(number.variance());
      ++counts.elements;
      if (!std::isfinite(sigma + number.value()) || full.alternatives.is_undecidable()) return;
      ++counts.sure;
      const double apart = std::abs(number.value() - full.value);
      counts.wider += sigma + apart <= full.sigma * (1 + 1e-4) ? 0 : 1;
      counts.narrower += sigma < 0.8 * full.sigma && full.sigma > 1e-30 ? 1 : 0;
    };
  };
  const std::vector<DType> dtypes = storage_dtypes(spec.program, precision);
  const Selection selection = select_all(spec.program, computed);
  reference::Evaluation<Screen> evaluation(inputs, dtypes, selection, Phase::train);
  return std::ranges::all_of(evaluation.steps(), [&](const Step* step) {
    return evaluation.run_in_parallel(*step, Screen(), {&count, 1});
  });
}

}  // namespace

TEST_CASE("the screen's bound is never wider than the tracked one, and seldom much narrower") {
  const bool edges = GENERATE(false, true);
  Counts counts;
  Seed seed = 0;
  int given_up = 0;
  for (const auto& file : specs_in("configs/operators")) {
    const std::vector<Spec> cases = load(file, {.edges = edges});
    for (std::size_t i = 0; i < cases.size(); i += 3) {
      CAPTURE(file, i, edges, seed);
      Counts with_this = counts;
      if (compare_numbers(cases[i], seed % 3 == 0 ? DType::bf16 : DType::f32, seed, with_this)) {
        counts = with_this;
      } else {
        ++given_up;
      }
      ++seed;
      REQUIRE(counts.wider == 0);
    }
  }
  if (edges) return;
  CHECK(given_up <= 2);
  CHECK(counts.sure > counts.elements * 9 / 10);
  CHECK(counts.narrower < counts.sure / 50);
}

TEST_CASE("a contraction through the BLAS has the tracked sum's bound") {
  // Zeros and errors on neither side, on one and on both, and more than one panel each way.
  const std::string text = GENERATE(
      R"({"op": "linear", "inputs": {"data": [21, 530], "weight": [19, 530], "bias": [19]}, "grad_req": "add")",
      R"({"op": "conv2d", "attrs": {"padding": 1}, "inputs": {"data": [2, 4, 6, 5], "weight": [5, 4, 3, 3]})",
      R"({"graph": [{"op": "relu", "inputs": {"data": "x"}, "output": "r"}, {"op": "mul", "inputs": {"a": "r", "b": "x"}, "output": "s"},
          {"op": "matmul", "attrs": {"transpose_b": true}, "inputs": {"a": "s", "b": "s"}, "output": "y"}], "inputs": {"x": [24, 200]})");
  Counts counts;
  compare_numbers(parse(text + R"(, "contexts": ["cpu:f32"]})"), DType::f32, 0, counts);
  CHECK(counts.sure == counts.elements);
  CHECK(counts.wider == 0);
  CHECK(counts.narrower == 0);
}

TEST_CASE("a missing limit leaves the screen sure") {
  Counts counts;
  compare_numbers(
      parse(
          R"({"op": "clamp", "attrs": {"min": 0}, "inputs": {"data": [99]}, "contexts": ["cpu:f32"]})"),
      DType::f32, 0, counts);
  CHECK(counts.sure == counts.elements);
  CHECK(counts.wider == 0);
}

TEST_CASE("the screen leaves a sample that it cannot place to the quick pass") {
  const Spec spec =
      parse(R"({"op": "grid_sample", "contexts": ["cpu:f32"], "inputs": {"data": [1, 2, 9, 9],
      "grid": {"values": [[[[0.1, 0.2], [1e10, 0.3]]]]}}})");
  Counts counts;
  CHECK_FALSE(compare_numbers(spec, DType::f32, 0, counts));
  const CaseReport report = check(spec);
  CHECK(report.summary.decided == 1);
  CHECK(report.summary.failed == 0);
}

}  // namespace consistency::test
