#include "libconsistency/bounds/solver.hpp"
#include "libconsistency/eval/evaluation.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

struct Counts {
  Index elements = 0;
  Index sure = 0;
  Index wider = 0;     ///< Than the tracked number's bound, which would accept a wrong kernel.
  Index narrower = 0;  ///< By over a fifth, which would overstate a share.
};

/// Holds each screened element to the tracked one. False where the screen ended early.
template <class Screen>
bool compare_numbers(const Spec& spec, const Precision& precision, Seed seed, Counts& counts) {
  // A long double has only 11 bits more than the kernel, and the two add in different orders.
  const double slack = precision.accumulate == DType::f64 ? 2e-2 : 1e-4;
  const BoundInputs inputs = bound_inputs_of(spec, precision, seed);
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

  const typename reference::Evaluation<Screen>::Sinks count = [&](TensorId id) {
    return [&, first = first_of.at(id)](Index i, const Screen& number, double /*addend*/) {
      const reference::Estimate& full = tracked[first + i];
      const double sigma = std::sqrt(number.variance());
      ++counts.elements;
      if (!std::isfinite(sigma + number.value()) || full.alternatives.is_undecidable()) return;
      ++counts.sure;
      const auto apart = static_cast<double>(std::abs(number.value() - full.value - full.residual));
      counts.wider += sigma + apart <= full.sigma * (1 + slack) ? 0 : 1;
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

bool compare_numbers(const Spec& spec, const Precision& precision, Seed seed, Counts& counts) {
  return precision.accumulate == DType::f64
             ? compare_numbers<reference::ScreenWide>(spec, precision, seed, counts)
             : compare_numbers<reference::Screen>(spec, precision, seed, counts);
}

/// Each kind of arithmetic that has a screen.
std::vector<Precision> screened_precisions() {
  std::vector<Precision> all;
  const auto add = [&](DType dtype) -> Precision& {
    return all.emplace_back(Precision::usual_for(dtype));
  };
  for (const DType dtype : context_dtypes) add(dtype);
  add(DType::f32).tf32 = true;
  add(DType::f32).flush_subnormals = true;
  add(DType::f16).freedoms.add(Freedom::narrow_partial_sums);
  return all;
}

/// Each screen must be sure of every element, and never wider than the tracked bound.
void check_each_screen(const Spec& spec, Index narrower_one_in) {
  for (int kind = 0; const Precision& precision : screened_precisions()) {
    CAPTURE(kind++);
    Counts counts;
    compare_numbers(spec, precision, 0, counts);
    CHECK(counts.elements > 0);
    CHECK(counts.sure == counts.elements);
    CHECK(counts.wider == 0);
    CHECK(counts.narrower <= counts.sure / narrower_one_in);
  }
}

const Precision f32 = Precision::usual_for(DType::f32);

}  // namespace

TEST_CASE("the screen's bound is never wider than the tracked one, and seldom much narrower") {
  const bool edges = GENERATE(false, true);
  Counts counts;
  const std::vector<Precision> precisions = screened_precisions();
  Seed seed = 0;
  int given_up = 0;
  for (const auto& file : specs_in("configs/operators")) {
    const std::vector<Spec> cases = load(file, {.edges = edges});
    for (std::size_t i = 0; i < cases.size(); i += 3) {
      CAPTURE(file, i, edges, seed);
      Counts with_this = counts;
      if (compare_numbers(cases[i], precisions[seed % precisions.size()], seed, with_this)) {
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
      R"({"op": "matmul", "inputs": {"a": [3, 20, 24], "b": [24, 20]})",
      R"({"op": "matmul", "inputs": {"a": {"shape": [8, 600], "dist": "uniform"}, "b": {"shape": [600, 8], "dist": "uniform"}})",
      R"({"op": "conv2d", "attrs": {"padding": 1}, "inputs": {"data": [2, 4, 6, 5], "weight": [5, 4, 3, 3]})",
      R"({"graph": [{"op": "relu", "inputs": {"data": "x"}, "output": "r"}, {"op": "mul", "inputs": {"a": "r", "b": "x"}, "output": "s"},
          {"op": "matmul", "attrs": {"transpose_b": true}, "inputs": {"a": "s", "b": "s"}, "output": "y"}], "inputs": {"x": [24, 200]})");
  const Spec spec = parse(text + R"(, "contexts": ["cpu:f32"]})");
  CAPTURE(text);
  check_each_screen(spec, /*narrower_one_in=*/100);
  Counts in_f32;
  compare_numbers(spec, f32, 0, in_f32);
  CHECK(in_f32.narrower == 0);
}

TEST_CASE("attention in tiles has the tracked bound") {
  const std::string text = GENERATE(
      R"("attrs": {"is_causal": true}, "inputs": {"query": [4, 9, 16], "key": [2, 17, 16], "value": [2, 17, 18]})",
      R"("attrs": {"scale": 0.3}, "grad_req": "add", "inputs": {"query": [130, 16], "key": [16, 16], "value": [16, 16]})",
      R"("inputs": {"query": [2, 5, 16], "key": [2, 16, 16], "value": [2, 16, 16], "attn_mask": [5, 16]})",
      R"("inputs": {"query": [2, 9, 16], "key": [2, 16, 16], "value": [2, 16, 16],
          "attn_mask": {"shape": [9, 16], "dist": "boolean", "p": 0.15}})");
  const Spec spec = parse(R"({"op": "attention", "contexts": ["cpu:f32"], )" + text + "}");
  CAPTURE(text);
  check_each_screen(spec, /*narrower_one_in=*/20);
}

TEST_CASE("sums of sizes far apart are never wider than the tracked ones") {
  const Spec spec =
      load(source_path("configs/speed/matmul.json"),
           {.edges = true, .keys = {{"inputs", R"({"a": [20, 300], "b": [300, 17]})"}}})
          .front();
  const std::vector<Precision> precisions = screened_precisions();
  Counts counts;
  for (Seed seed = 0; seed < 42; ++seed) {
    CAPTURE(seed);
    compare_numbers(spec, precisions[seed % precisions.size()], seed, counts);
    REQUIRE(counts.wider == 0);
  }
  CHECK(counts.sure > counts.elements / 4);
}

TEST_CASE("the screen serves a context that accumulates in 16 bits") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  Precision narrow{{dtype, dtype}};
  narrow.freedoms.add(Freedom::narrow_partial_sums);  // That allows such a context nothing more.
  Counts counts;
  for (Seed seed = 0; const auto& file : specs_in("configs/operators")) {
    CAPTURE(file);
    compare_numbers(load(file).back(), narrow, seed++, counts);
    CHECK(std::exchange(counts.wider, 0) == 0);
  }

  Counts of_product;
  compare_numbers(
      parse(
          R"({"op": "matmul", "inputs": {"a": [40, 300], "b": [300, 50]}, "contexts": ["cpu:f32"]})"),
      narrow, 0, of_product);
  CHECK(of_product.elements > 0);
  CHECK(of_product.sure == of_product.elements);
  CHECK(of_product.wider + of_product.narrower == 0);
}

TEST_CASE("the screen of a primitive is never wider than the tracked bound") {
  const std::vector<Precision> precisions = screened_precisions();
  const bool edges = GENERATE(false, true);
  Counts counts;
  for (Seed seed = 0; const auto& file : specs_in("configs/primitives")) {
    for (const Spec& spec : load(file, {.edges = edges})) {
      CAPTURE(file, spec.matrix_cell, seed);
      compare_numbers(spec, precisions[seed % precisions.size()], seed, counts);
      CHECK(std::exchange(counts.wider, 0) == 0);
      ++seed;
    }
  }
  CHECK(counts.sure > counts.elements / 2);
}

TEST_CASE("a missing limit leaves the screen sure") {
  Counts counts;
  compare_numbers(
      parse(
          R"({"op": "clamp", "attrs": {"min": 0}, "inputs": {"data": [99]}, "contexts": ["cpu:f32"]})"),
      f32, 0, counts);
  CHECK(counts.elements > 0);
  CHECK(counts.sure == counts.elements);
  CHECK(counts.wider == 0);
}

TEST_CASE("the screen leaves a sample that it cannot place to the quick pass") {
  const Spec spec =
      parse(R"({"op": "grid_sample", "contexts": ["cpu:f32"], "inputs": {"data": [1, 2, 9, 9],
      "grid": {"values": [[[[0.1, 0.2], [1e10, 0.3]]]]}}})");
  Counts counts;
  CHECK_FALSE(compare_numbers(spec, f32, 0, counts));
  const CaseReport report = check(spec);
  CHECK(report.summary.decided == 1);
  CHECK(report.summary.failed == 0);
}

}  // namespace consistency::test
