#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {
namespace {

Tensor vector_of(const std::vector<double>& values, DType dtype = DType::f32) {
  return {dtype, {std::ssize(values)}, values};
}

class Recorded {
 protected:
  const Tensor data = vector_of({-1, 2, 3});
  const Tensor output = vector_of({0, 2, 3});
  const Tensor gradient = vector_of({0, 1, 1});
  const Tensor wrong = vector_of({0, 2, 4});
  const std::string given_data = R"("op": "relu", "inputs": {"data": {"values": [-1, 2, 3]}})";
  const std::string random_data = R"("op": "relu", "inputs": {"data": [3]})";

  Spec spec_for(const std::string& body, const std::map<std::string, const Tensor*>& tensors,
                const std::string& others = "", const std::string& dtype = "f32") const {
    scratch_.write_tensors("dump.safetensors", tensors);
    return load(scratch_.write("spec.json",
                               "{" + body + R"(, "contexts": [{"backend": "recorded", "dtype": ")" +
                                   dtype + R"(", "file": "dump.safetensors"})" + others + "]}"))
        .front();
  }

 private:
  Scratch scratch_;
};

}  // namespace

TEST_CASE_METHOD(Recorded, "a recording gets a verdict, and what it lacks is listed") {
  const CaseReport right = check(spec_for(given_data, {{"output", &output}}));
  CHECK(right.summary.failures.empty());
  CHECK(right.contexts[0].missing == Names{"data.grad"});
  CHECK_THAT(text_of(right), Catch::Contains("lacks data.grad"));

  const Failure failure = failure_on(check(spec_for(given_data, {{"output", &wrong}})), "output");
  CHECK(failure.location == Shape{2});
  CHECK(failure.explanation.wrong_contexts == std::vector{0});
  const Spec paired =
      spec_for(given_data + R"(, "tolerance": "mxnet")", {{"output", &wrong}}, R"(, "cpu:f64")");
  CHECK(failure_on(check(paired), "output").explanation.wrong_contexts == std::vector{0});
}

TEST_CASE_METHOD(
    Recorded, "Welford's variance of rising rows passes, and one from the mean square does not") {
  constexpr Index rows = 200, length = 1000;
  const bool is_ramp = GENERATE(false, true);
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): seeded on purpose
  std::uniform_real_distribution<float> fraction;
  std::vector<double> values, welford, from_mean_square;
  for (Index row = 0; row < rows; ++row) {
    std::vector<float> rising(length);
    const float step = (1 + fraction(random)) / length;
    for (float place = 0; float& x : rising)
      x = 1000 + (is_ramp ? step * place++ : fraction(random));
    std::ranges::sort(rising);
    float count = 0, mean = 0, squares = 0, raw_squares = 0;
    for (const float x : rising) {
      const float distance = x - mean;
      mean += distance / ++count;
      squares += distance * (x - mean);
      raw_squares += x * x;
    }
    values.insert(values.end(), rising.begin(), rising.end());
    welford.push_back(squares / count);
    from_mean_square.push_back(raw_squares / count - mean * mean);
  }
  const Tensor input(DType::f32, {rows, length}, values);
  const auto passes = [&](const std::vector<double>& variances) {
    const Tensor given = vector_of(variances);
    return check(
               spec_for(
                   R"("op": "var", "attrs": {"dim": -1, "correction": 0}, "inputs": {"data": [200, 1000]})",
                   {{"data", &input}, {"output", &given}}))
        .summary.failures.empty();
  };
  CHECK(passes(welford));
  CHECK(!passes(from_mean_square));
}

TEST_CASE_METHOD(Recorded, "a plain loop's running sums of ramps pass") {
  constexpr Index rows = 100, length = 1500;
  std::vector<double> values, sums;
  for (Index row = 0; row < rows; ++row) {
    double sum = 0;
    for (Index k = 0; k < length; ++k) {
      values.push_back(29 + static_cast<double>(k) / static_cast<double>(1100 + row));
      sums.push_back(sum += values.back());
    }
  }
  const Tensor input(DType::f64, {rows, length}, values), given(DType::f64, {rows, length}, sums);
  CHECK(check(spec_for(R"("op": "cumsum", "attrs": {"dim": -1}, "inputs": {"data": [100, 1500]})",
                       {{"data", &input}, {"output", &given}}, "", "f64"))
            .summary.failures.empty());
}

TEST_CASE_METHOD(Recorded,
                 "a step that underflows or overflows in PyTorch's order raises no alarm") {
  // It sums subnormal products, and then multiplies by the cube of rstd.
  const std::string tiny_weights =
      R"("op": "rms_norm", "gradients": {"output.grad": {"values": [[-1.3204358, 1.6213918, 0.7918494]]}},
      "inputs": {"data": {"values": [[7.3750338e-42, -0.12136432, -3.0963091e-41]]},
                 "weight": {"values": [-1.0747e-41, 1.1177e-41, 2.3079e-42]}})";
  const auto passes_with = [&](double middle) {
    const Tensor subnormal(DType::f32, {1, 3}, std::vector{2.0230e-40, middle, 2.6052e-41});
    return check(spec_for(tiny_weights, {{"data.grad", &subnormal}})).summary.failures.empty();
  };
  CHECK(passes_with(7.6791e-43));
  CHECK(!passes_with(4e-42));

  // The same cube takes a large sum past the range.
  const Tensor row_of_nan(DType::f32, {1, 2}, std::vector<double>{NAN, NAN});
  const auto passes_as_nan = [&](const std::string& weight) {
    const std::string body =
        R"("op": "layer_norm", "gradients": {"output.grad": {"values": [[-1, -0.7]]}},
        "inputs": {"data": {"values": [[0.83, 0.76]]}, "weight": {"values": )" +
        weight + "}}";
    return check_allowing_undecided(spec_for(body, {{"data.grad", &row_of_nan}}))
        .summary.failures.empty();
  };
  CHECK(passes_as_nan("[3.6e36, -1.8]"));
  CHECK(!passes_as_nan("[3.6e30, -1.8]"));

  // The mean times the weight overflows, though no element's distance from the mean does.
  const Tensor column_of_nan(DType::f32, {2, 1}, std::vector<double>{NAN, NAN});
  CHECK(
      check_allowing_undecided(
          spec_for(
              R"("op": "batch_norm", "inputs": {"data": {"values": [[1000], [1002]]}, "weight": {"values": [1e36]}})",
              {{"output", &column_of_nan}}))
          .summary.failures.empty());

  // It rounds each of a cubic's terms to a subnormal, where they should cancel.
  const auto passes_with_slope = [&](double slope) {
    const Tensor slopes_of_point(DType::f64, {1, 1, 1, 2}, std::vector{0.0, slope});
    return check_allowing_undecided(
               spec_for(
                   R"("op": "grid_sample", "attrs": {"mode": "bicubic", "padding_mode": "border"},
        "gradients": {"output.grad": {"values": [[[[0.22100328]]]]}},
        "inputs": {"data": {"shape": [1, 1, 7, 7], "dist": "constant", "value": -3.67344867e-313},
                   "grid": {"values": [[[[-1.85714286, -2.74614446]]]]}})",
                   {{"grid.grad", &slopes_of_point}}, "", "f64"))
        .summary.failures.empty();
  };
  CHECK(passes_with_slope(7e-323));
  CHECK(!passes_with_slope(1e-321));
}

TEST_CASE_METHOD(Recorded, "a step that other formulas take at the range's edge raises no alarm") {
  // The power less one rounds to -3 in bf16, and an odd power keeps the sign of -0.
  const Tensor slopes = vector_of({INFINITY, 6}, DType::bf16);
  CHECK(check(spec_for(R"("op": "pow", "head_grad": "ones",
      "inputs": {"a": {"values": [-0.0, 3]}, "b": {"values": [-1.9921875, 2]}})",
                       {{"a.grad", &slopes}}, "", "bf16"))
            .summary.failures.empty());

  // Two finite terms overflow one way before an infinite one comes the other way.
  const Tensor not_a_number = vector_of({NAN});
  CHECK(
      check_allowing_undecided(
          spec_for(
              R"("op": "sum", "attrs": {"keepdim": true}, "inputs": {"data": {"values": [-3e38, -3e38, "inf"]}})",
              {{"output", &not_a_number}}))
          .summary.failures.empty());

  // In f16, the surprises of all classes add up past the range before smoothing scales them.
  const Tensor infinite = [] {
    Tensor loss(DType::f16, {});
    loss.set(0, INFINITY);
    return loss;
  }();
  Spec smoothed = spec_for(R"("op": "cross_entropy", "attrs": {"label_smoothing": 0.1}, "inputs": {
      "data": {"shape": [150, 127], "dist": "constant", "value": 0}, "target": {"shape": [150], "dist": "constant", "value": 0}},
      "seed": 0, "rng": {"kind": "numpy"})",
                           {{"output", &infinite}}, "", "f16");
  CHECK(!check_allowing_undecided(smoothed).summary.failures.empty());
  smoothed.contexts[0].precision.accumulate = DType::f16;
  CHECK(check_allowing_undecided(smoothed).summary.failures.empty());

  // In f16 the second point may land on the third pixel. Past it, two channels' slopes overflow
  // together.
  const Tensor overflowed(DType::f16, {1, 2, 1, 2}, std::vector<double>{0, 0, 0, INFINITY});
  Spec tipped =
      spec_for(R"("op": "deform_conv2d", "attrs": {"stride": 2}, "head_grad": "ones", "inputs": {
      "data": {"values": [[[[0, 0, 0, 200]], [[0, 0, 0, 200]], [[0, 0, 0, -200]]]]},
      "weight": {"values": [[[[200]], [[200]], [[200]]]]}, "offset": {"values": [[[[0, 0]], [[0, -0.0002]]]]}},
      "grad_req": {"data": "null", "weight": "null"})",
               {{"offset.grad", &overflowed}}, "", "f16");
  tipped.contexts[0].precision.accumulate = DType::f16;
  CHECK(check_allowing_undecided(tipped).summary.failures.empty());

  // The cube of rstd is zero in f32, so the term that should cancel rstd is lost.
  const Tensor rstd = vector_of({0x1p-60});
  const Tensor one = vector_of({1});
  const CaseReport lost = check_allowing_undecided(spec_for(
      R"("op": "rms_norm", "head_grad": "ones", "inputs": {"data": {"values": [1152921504606846976]}})",
      {{"output", &one}, {"data.grad", &rstd}}));
  CHECK(lost.summary.failures.empty());
  CHECK(lost.has(Problem::Kind::undecided));
}

TEST_CASE_METHOD(Recorded, "a recording is judged on its own inputs only") {
  CHECK(check(spec_for(random_data, {{"data", &data}, {"output", &output}}), 0, 5)
            .summary.failures.empty());
  CHECK_THROWS_WITH(spec_for(random_data + R"(, "seed": 1)", {{"output", &output}}),
                    Catch::Contains("does not hold the input data"));
  CHECK_THROWS_WITH(spec_for(given_data, {{"data", &wrong}, {"output", &output}}),
                    Catch::Contains("recorded on another data"));

  // numpy.random.seed(1234); numpy.random.normal(size=3)
  const Tensor of_numpy = vector_of({0.47143516373249306, 0, 1.4327069684260973});
  const Spec seeded = spec_for(random_data + R"(, "rng": {"kind": "numpy"}, "seed": 1234)",
                               {{"output", &of_numpy}});
  CHECK(check(seeded, 1234).summary.failures.empty());
  const CaseReport elsewhere = sweep(seeded, builtins(), {1235});
  CHECK(status_of({&elsewhere, 1}) == Status::bad_input);
}

TEST_CASE_METHOD(Recorded,
                 "a recorded input takes its turn in NumPy's stream if it was drawn there") {
  // numpy.random.seed(1234); first = normal(size=3); second = normal(size=3)
  const Tensor first = vector_of({0.47143516, -1.1909757, 1.432707}), ones = vector_of({1, 1, 1}),
               plus_second = vector_of({0.15878326, -1.9115644, 2.31987}),
               plus_ones = vector_of({1.4714352, -0.19097567, 2.4327068});
  const auto passes = [&](const Tensor& a, const Tensor& sum, const std::string& skip = "[]") {
    const Spec spec = spec_for(
        R"("op": "add", "inputs": {"a": [3], "b": [3]}, "seed": 1234, "rng": {"kind": "numpy", "skip": )" +
            skip + "}",
        {{"a", &a}, {"output", &sum}});
    return check(spec, 1234).summary.failures.empty();
  };
  CHECK(passes(first, plus_second));
  CHECK(passes(first, plus_second, R"([{"normal": 3}])"));
  CHECK(passes(ones, plus_ones));
  CHECK(!passes(first, plus_ones));
}

TEST_CASE_METHOD(Recorded, "recorded gradients need a stated head gradient") {
  CHECK_THROWS_WITH(spec_for(given_data, {{"data.grad", &gradient}}), Catch::Contains("head_grad"));
  CHECK_THROWS_WITH(spec_for(given_data + R"(, "head_grad": "random")", {{"data.grad", &gradient}}),
                    Catch::Contains("output.grad"));
  CHECK(check(spec_for(given_data + R"(, "head_grad": "ones")", {{"data.grad", &gradient}}))
            .summary.failures.empty());
  const std::string from_file = given_data + R"(, "head_grad": {"file": "dump.safetensors"})";
  CHECK(check(spec_for(from_file, {{"data.grad", &output}, {"output.grad", &data}}))
            .summary.failures.empty());
}

TEST_CASE_METHOD(Recorded, "a recorded add that overwrote is recognised") {
  const Spec spec = spec_for(given_data + R"(, "head_grad": "ones", "grad_req": "add")",
                             {{"data.grad", &gradient}, {"data.grad.initial", &data}});
  CHECK(failure_on(check(spec), "data.grad").explanation.patterns == Names{"add_ignored"});
}

TEST_CASE_METHOD(Recorded, "a recording of the wrong shape, or of nothing, is an error") {
  const Tensor shorter = vector_of({0, 2});
  CHECK_THROWS_WITH(spec_for(given_data, {{"output", &shorter}}),
                    Catch::Contains("has shape [2], but it must be [3]"));
  CHECK_THROWS_WITH(spec_for(given_data, {{"y", &output}}),
                    Catch::Contains("holds only y, so nothing would be compared"));
}

TEST_CASE_METHOD(Recorded, "another dtype in the file, and tensors that go unused, are noted") {
  const Tensor half = vector_of({0, 2, 3}, DType::f16);
  CHECK_THAT(text_of(check(spec_for(given_data, {{"output", &half}, {"data.gard", &gradient}}))),
             Catch::Contains("has output saved as f16, and judged as f32") &&
                 Catch::Contains("has data.gard, which the spec has no use for"));
}

TEST_CASE_METHOD(Recorded, "a node is blamed only where its inputs were recorded") {
  const std::string graph =
      R"("inputs": {"x": {"values": [-1, 2, 3]}}, "graph": [{"op": "relu", "inputs": {"data": "x"}, "output": "a"},
      {"op": "cast", "inputs": {"data": "a"}, "output": "b"}, {"op": "relu", "inputs": {"data": "b"}, "output": "c"}])";
  const Failure failure = failure_on(check(spec_for(graph, {{"b", &wrong}, {"c", &wrong}})), "c");
  CHECK(!failure.explanation.node);
  CHECK_THAT(explanation_of(failure),
             Catch::Contains("node 0 (relu, forward) or node 1 (cast, forward)"));
}

TEST_CASE_METHOD(Recorded, "a fused kernel may go on from wider values than it shows") {
  // 1 + 2^-12 shows as 1 in f16, and the second node then takes the 1 away.
  const std::string graph = R"("grad_req": "null", "graph": [
      {"op": "linear", "inputs": {"data": "x", "weight": "w"}, "output": "sum"},
      {"op": "linear", "inputs": {"data": "sum", "weight": "one", "bias": "minus"}, "output": "rest"}],
      "inputs": {"x": {"values": [1, 0.000244140625]}, "w": {"values": [[1, 1]]}, "one": {"values": [[1]]}, "minus": {"values": [-1]}})";
  const Tensor one = vector_of({1});
  for (const double rest : {0.0, 0x1p-12}) {
    const Tensor result = vector_of({rest});
    CHECK(check(spec_for(graph, {{"sum", &one}, {"rest", &result}}, "", "f16"))
              .summary.failures.empty());
  }
  const Tensor far = vector_of({0.5});
  CHECK(failure_on(check(spec_for(graph, {{"sum", &one}, {"rest", &far}}, "", "f16")), "rest")
            .explanation.node.value()
            .position == 1);
}

TEST_CASE_METHOD(Recorded, "special values are not laid over a recorded input") {
  const std::string large =
      R"("op": "relu", "inputs": {"data": {"shape": [3], "special": "large"}})";
  const CaseReport report = check(spec_for(large, {{"data", &data}, {"output", &output}}));
  CHECK((report.summary.decided == 1 && report.summary.failures.empty()));
}

}  // namespace consistency::test
