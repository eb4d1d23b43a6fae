#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"

namespace consistency::test {
namespace {

const std::string wide_linear =
    R"("op": "linear", "inputs": {"data": [8, 96], "weight": [12, 96]})";
const std::string maps = R"("op": "cast", "inputs": {"data": [2, 3, 8, 9]})";

Failure diagnose(const Bug& fault, const std::string& body, const std::string& dtype = "f32") {
  Failure failure =
      failure_on(check_with(fault, body + R"(, "contexts": ["faulty:)" + dtype + "\"]"), "output");
  CHECK(failure.explanation.cause == Cause::defect);
  CHECK(failure.b_context == reference_context);
  return failure;
}

/// The forward pass of `wide_linear`, with roundings of one's choice.
Bug linear_with(FloatFormat operands, FloatFormat sums, bool truncates = false) {
  return {"linear", [=](const Call& call, const auto& /*real*/) {
            for (Index i = 0; i < call.results[0].size; ++i) {
              double sum = 0;
              for (Index k = 0; k < 96; ++k) {
                sum = sums.round(sum + operands.round(get(call.inputs[0], i / 12 * 96 + k)) *
                                           operands.round(get(call.inputs[1], i % 12 * 96 + k)));
              }
              const double step = format_of(call.results[0].dtype).ulp(sum);
              put(call.results[0], i, truncates ? std::trunc(sum / step) * step : sum);
            }
          }};
}

constexpr FloatFormat f32 = format_of(DType::f32);

Failure noise_in(const std::string& body, const std::string& tensor = "output") {
  Failure failure = failure_on(check(parse("{" + body + "}")), tensor);
  INFO(explanation_of(failure));
  CHECK(failure.explanation.wrong_contexts.empty());
  CHECK(failure.explanation.sentences.size() == 3);
  return failure;
}

}  // namespace

TEST_CASE("a defect's place is named where it has one") {
  const auto place = [](auto is_wrong) {
    return diagnose(
        {"cast", changing_output([=](Index i, double x) { return is_wrong(i) ? x + 1 : x; })},
        maps);
  };
  CHECK_THAT(explanation_of(place([](Index i) { return i % 9 >= 7; })),
             Catch::Contains("Only the last 2 columns are wrong"));
  CHECK_THAT(explanation_of(place([](Index i) { return i / 72 % 3 == 1; })),
             Catch::Contains("Only channel 1 is wrong"));
  CHECK_THAT(explanation_of(place([](Index i) { return i >= 432 - 13; })),
             Catch::Contains("Only the last 13 elements are wrong"));
  CHECK(place([](Index i) { return i % 9 == 0 || i / 9 % 8 == 7; }).explanation.patterns ==
        Names{"border"});
  CHECK(place([](Index i) { return i % 7 == 0; }).explanation.patterns.empty());
}

TEST_CASE("a defect's kind is named where it has one") {
  CHECK(
      diagnose({"linear", changing_output([](Index i, double x) { return i % 12 == 11 ? 0 : x; })},
               wide_linear)
          .explanation.patterns == Names{"last_columns", "never_written"});
  CHECK_THAT(explanation_of(diagnose(
                 {"linear", changing_output([](Index, double x) { return x / 2; })}, wide_linear)),
             Catch::Contains("constant factor of 0.5"));
  CHECK_THAT(
      explanation_of(diagnose(
          {"linear", changing_output([](Index, double x) { return x * 1.0001; })}, wide_linear)),
      Catch::Contains("constant factor of 1 + 0.0001"));
  CHECK(diagnose(linear_with(f32, f32, true), wide_linear, "bf16").explanation.patterns ==
        Names{"towards_zero"});
}

TEST_CASE("narrow arithmetic is a defect until the context declares it") {
  const Bug tf32 = linear_with({11, -126, 127}, f32);
  CHECK_THAT(explanation_of(diagnose(tf32, wide_linear)),
             Catch::Contains(R"(add "tf32": true to the context)"));
  CHECK(check_with(
            tf32,
            wide_linear + R"(, "contexts": [{"backend": "faulty", "dtype": "f32", "tf32": true}])")
            .summary.failures.empty());

  const Bug half_sums = linear_with(f32, format_of(DType::f16));
  CHECK_THAT(explanation_of(diagnose(half_sums, wide_linear, "f16")),
             Catch::Contains(R"(add "accumulate": "f16" to the context)"));
  CHECK(check_with(
            half_sums,
            wide_linear +
                R"(, "contexts": [{"backend": "faulty", "dtype": "f16", "accumulate": "f16"}])")
            .summary.failures.empty());
}

TEST_CASE("TF32 may truncate its operands, as tensor cores do") {
  const Bug truncating{"linear", [](const Call& call, const auto& /*real*/) {
                         const auto cut = [](double x) {
                           return std::bit_cast<float>(
                               std::bit_cast<std::uint32_t>(static_cast<float>(x)) & ~0x1fffU);
                         };
                         double sum = 0;
                         for (Index k = 0; k < 1024; ++k)
                           sum += cut(get(call.inputs[0], k)) * cut(get(call.inputs[1], k));
                         put(call.results[0], 0, sum);
                       }};
  CHECK(check_with(
            truncating,
            R"("op": "linear", "contexts": [{"backend": "faulty", "dtype": "f32", "tf32": true}],
      "inputs": {"data": {"shape": [1024], "dist": "uniform"}, "weight": {"shape": [1, 1024], "dist": "uniform"}})")
            .summary.failures.empty());
}

TEST_CASE("saturating and flushing are named") {
  const auto scaled = [](const std::string& deviation) {
    return R"("op": "linear", "inputs": {"data": {"shape": [9, 2], "std": )" + deviation +
           R"(}, "weight": {"values": [[9, 9]]}})";
  };
  const Bug saturating{
      "linear", changing_output([](Index, double x) { return std::clamp(x, -65504.0, 65504.0); })};
  CHECK(diagnose(saturating, scaled("1e4"), "f16").explanation.patterns.back() == "saturated");
  const Bug flushing{
      "linear", changing_output([](Index, double x) { return std::abs(x) < 0x1p-14 ? 0 : x; })};
  const Explanation flushed = diagnose(flushing, scaled("5e-6"), "f16").explanation;
  CHECK(flushed.patterns.back() == "flushed_to_zero");
  CHECK(!flushed.sentences.empty());
  for (const std::string& sentence : flushed.sentences)
    CHECK_THAT(sentence, !Catch::Contains("flush_subnormals"));
}

TEST_CASE("f64 is judged against something more precise") {
  const Bug four_ulps{"cast", changing_output([](Index, double x) { return x * (1 + 0x1p-50); })};
  CHECK(diagnose(four_ulps, maps, "f64").explanation.distances.at(0).ulps >= 4);
  CHECK(diagnose(linear_with(f32, f32), wide_linear, "f64").explanation.patterns ==
        Names{"f32_accumulation"});
}

TEST_CASE("under a fixed tolerance the wrong side is named, whichever it is") {
  const Bug fault{"linear", changing_output([](Index i, double x) { return i == 5 ? x + 1 : x; })};
  const Failure failure = failure_on(
      check_with(fault,
                 wide_linear + R"(, "tolerance": "mxnet", "contexts": ["faulty:f64", "cpu:f32"])"),
      "output");
  CHECK(failure.a_context == 1);
  CHECK(failure.explanation.cause == Cause::defect);
  CHECK(failure.explanation.wrong_contexts == std::vector{0});
  CHECK(failure.explanation.truth.value() == Approx(failure.a).margin(1e-4));
}

TEST_CASE("two contexts that share a bug agree, and both fail under the derived tolerance") {
  const Bug fault{"linear", changing_output([](Index, double x) { return x + 1; })};
  const std::string body = wide_linear + R"(, "contexts": ["faulty:f32", "cpu:f32", "faulty:f32"])";
  CHECK(failure_on(check_with(fault, body), "output").explanation.wrong_contexts ==
        std::vector{0, 2});
  CHECK(check_with(
            fault,
            wide_linear + R"(, "contexts": ["faulty:f32", "faulty:f32"], "tolerance": "pytorch")")
            .summary.failures.empty());
}

TEST_CASE("the first wrong node of a graph is named, even where the output hides it") {
  const std::string graph = R"("inputs": {"x": [4, 32], "w": [32, 32], "v": [3, 32]}, "graph": [
      {"op": "linear", "inputs": {"data": "x", "weight": "w"}, "output": "a"},
      {"op": "relu", "inputs": {"data": "a"}, "output": "b"},
      {"op": "linear", "inputs": {"data": "b", "weight": "v"}, "output": "y"}])";
  const auto leaking = [](double slope) {
    return Bug{"relu", changing_output([=](Index, double x) { return x == 0 ? slope : x; })};
  };

  for (const std::string tolerance : {"derived", "mxnet"}) {
    const Failure failure =
        failure_on(check_with(leaking(0.1),
                              graph + R"(, "contexts": ["cpu:f32", "faulty:f32"], "tolerance": ")" +
                                  tolerance + "\""),
                   "y");
    CHECK(failure.explanation.node.value().position == 1);
    CHECK_THAT(explanation_of(failure),
               Catch::Contains("node 1 (relu, forward) is the first to go wrong"));
  }
  const CaseReport hidden =
      check_with(leaking(1e-4), graph + R"(, "contexts": ["faulty:f16"], "grad_req": "null")");
  REQUIRE(hidden.summary.failures.size() == 1);
  CHECK(hidden.summary.failures[0].tensor == "b");

  const Bug no_gradient{"relu", nullptr, [](const Call& call, const auto& /*real*/) {
                          convert(call.result_grads[0], call.input_grads[0].view);
                        }};
  const NodeName node =
      failure_on(check_with(no_gradient, graph + R"(, "contexts": ["faulty:bf16"])"), "w.grad")
          .explanation.node.value();
  CHECK((node.position == 1 && node.backward));
}

TEST_CASE("cancellation comes with the sum's condition number") {
  const Failure failure = noise_in(
      R"("op": "linear", "contexts": ["cpu:f64", "cpu:f32"], "cast": "per_context", "grad_req": "null",
      "tolerance": {"rtol": 1e-6, "atol": 0}, "inputs": {"data": {"values": [1000.1, -1000]}, "weight": {"values": [[1, 1]]}})");
  CHECK(failure.explanation.cause == Cause::cancellation);
  CHECK(failure.explanation.condition.value() == Approx(2000.1 / 0.1));
  CHECK(failure.explanation.truth.value() == Approx(0.1).epsilon(1e-9));
}

TEST_CASE("overflow and underflow are the cause 'range'") {
  const auto through_f16 = [](const std::string& there, const std::string& back) {
    return R"("contexts": ["cpu:f32", "cpu:f16"], "tolerance": {"rtol": 0.01, "atol": 0}, "grad_req": "null",
        "inputs": {"x": {"values": [)" +
           there + R"(]}, "w": {"values": [[)" + there + R"(]]}, "v": {"values": [[)" + back +
           R"(]]}},
        "graph": [{"op": "linear", "inputs": {"data": "x", "weight": "w"}, "output": "square"},
                  {"op": "linear", "inputs": {"data": "square", "weight": "v"}, "output": "output"}])";
  };
  const Failure overflow = noise_in(through_f16("1000", "0.001"));
  CHECK(overflow.explanation.cause == Cause::range);
  CHECK(overflow.a == INFINITY);
  CHECK(!overflow.explanation.sufficient_tolerance);
  CHECK(noise_in(through_f16("0.0001", "50000")).explanation.cause == Cause::range);

  std::string against_bf16 = through_f16("0.0001", "50000");
  against_bf16.replace(against_bf16.find("cpu:f32"), 7, "cpu:bf16");
  CHECK(noise_in(against_bf16).explanation.cause == Cause::range);
}

TEST_CASE(
    "shared inputs leave only the kernels' rounding, and per_context adds that of the inputs") {
  const std::string exact =
      R"({"op": "relu", "inputs": {"data": [99]}, "tolerance": {"rtol": 0, "atol": 0},
                                "contexts": ["cpu:f64", "cpu:f32", "cpu:f16", "cpu:bf16"], "cast": )";
  CHECK(check(parse(exact + R"("shared"})")).summary.failures.empty());
  const CaseReport report = check(parse(exact + R"("per_context"})"));
  REQUIRE(!report.summary.failures.empty());
  for (const Failure& failure : report.summary.failures)
    CHECK(failure.explanation.cause == Cause::rounding);
}

TEST_CASE("an f16 context does not coarsen the inputs of the f32 pair") {
  std::set<double> seen;
  const Bug watching{"relu", [&](const Call& call, const auto& real) {
                       seen.insert(get(call.inputs[0], 0));
                       real(call);
                     }};
  check_with(
      watching,
      R"("op": "relu", "inputs": {"data": {"values": [0.1]}}, "tolerance": "mxnet", "contexts": ["faulty:f64", "cpu:f32", "cpu:f16"])");
  CHECK(seen == std::set<double>{0.1F, 0.0999755859375});
}

TEST_CASE("a pass says what it is worth") {
  const std::string tiny =
      R"({"op": "relu", "inputs": {"data": {"shape": [50], "std": 0.001}}, "contexts": ["cpu:f32", "cpu:f16"])";
  CHECK(has_warning(check(parse(tiny + R"(, "tolerance": "mxnet"})")),
                    Warning::Kind::zeros_would_pass, "output"));
  CHECK(check(parse(tiny + "}")).summary.warnings.empty());
  CHECK(has_warning(
      check(parse(
          R"({"op": "relu", "inputs": {"data": {"shape": [999], "mean": -2}}, "contexts": ["cpu:f32"]})")),
      Warning::Kind::nearly_all_zero, "output"));

  CHECK(has_warning(
      check(parse(
          R"({"op": "relu", "inputs": {"data": {"shape": [9], "mean": 1e6}}, "contexts": ["cpu:f16"]})")),
      Warning::Kind::not_finite, "output"));

  // At 3e7, f32 cannot tell which of several pixels a sample is in.
  const auto far_out = [](const std::string& points) {
    return parse(
        R"({"op": "grid_sample", "attrs": {"padding_mode": "reflection"}, "grad_req": "null", "contexts": ["cpu:f32"],
                     "inputs": {"data": [1, 1, 5, 5], "grid": {"values": [[[)" +
        points + "]]]}}}");
  };
  const CaseReport partly = check(far_out("[3e7, 0.1], [0.2, 0.3], [0.1, 4e7]"));
  REQUIRE(has_warning(partly, Warning::Kind::undecidable, "output"));
  CHECK(partly.summary.warnings.back().affected == 2);

  // That f64 can be decided says nothing about f32.
  Spec spec = far_out("[3e7, 0.1]");
  spec.contexts.push_back({"cpu", Precision::usual_for(DType::f64)});
  const CaseReport wholly = sweep(spec, builtins(), {});
  CHECK(status_of({&wholly, 1}) == Status::could_not_test);

  spec.tolerance = Tolerance::mxnet();
  const Failure unknown = failure_on(check(spec), "output");
  CHECK(unknown.explanation.is_undecidable);
  CHECK_THAT(explanation_of(unknown), !Catch::Contains("both are right"));
}

}  // namespace consistency::test
