#include "libconsistency/compare/comparison.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

// The four bug reports in configs/reports. Expected values are those that MXNet's users reported.
namespace consistency::test {
namespace {

/// The simulator by name, so that pinned seeds also hold on a machine with a GPU.
Spec load_report(const std::string& name, const Overrides& overrides = {},
                 std::size_t matrix_case = 0) {
  Spec spec = load("configs/reports/" + name + ".json", overrides).at(matrix_case);
  for (Context& context : spec.contexts) {
    if (context.backend == "gpu") context.backend = "cuda-sim";
  }
  return spec;
}

void require_only_noise(const CaseReport& report) {
  INFO(text_of(report));
  REQUIRE(!report.summary.failures.empty());
  for (const Failure& failure : report.summary.failures) {
    REQUIRE(failure.explanation.cause != Cause::defect);
    REQUIRE(failure.explanation.wrong_contexts.empty());
  }
}

}  // namespace

TEST_CASE("deformable convolution: seed 1969284661 is a discontinuity") {
  const std::string backend = GENERATE("cuda-sim", "cpu");
  const CaseReport report = check(
      load_report("deform_conv_1969284661", {{backend + ":f64", backend + ":f32"}}), 1969284661);
  REQUIRE(report.summary.failures.size() == 1);
  CHECK_THAT(
      text_of(report),
      Catch::Contains("Train Err: ctx 1 vs ctx 0 at offset\nItems are not equal:\nError 1540.5") &&
          Catch::Contains(" exceeds tolerance rtol=0.001000, atol=0.001000.  Location of maximum "
                          "error:(0, 10, 0, 1), a=-2.890014, b=2.496659\n") &&
          Catch::Contains(" b: array([[[[-0.35369611, -1.48071766, -1.82718599], …"));
  const Failure failure = failure_on(report, "offset.grad");
  CHECK(failure.failed == 1);
  CHECK(failure.explanation.cause == Cause::discontinuity);
  CHECK(failure.explanation.wrong_contexts.empty());
  CHECK(!failure.explanation.sufficient_tolerance);
  CHECK_THAT(
      explanation_of(failure),
      Catch::Contains("offset(0, 10, 0, 1) = 1.99999988 puts the sample on a pixel edge in f32 "
                      "and just short of it in f64"));
}

TEST_CASE("deformable convolution: of 10,000 seeds exactly 2542 and 9127 fail") {
  const CaseReport report = check(load_report("deform_conv_search"), 0, 10000);
  REQUIRE(report.summary.failing == std::vector<Seed>{2542, 9127});
  const Failure& failure = report.summary.failures.front();
  CHECK(failure.error == Approx(808.527832).epsilon(1e-6));
  CHECK(failure.location == Shape{1, 13, 0, 2});
  CHECK(failure.a == Approx(-1.771303).margin(1e-6));
  CHECK(failure.b == Approx(-0.532353).margin(1e-6));
  for (const Failure& each : report.summary.failures)
    CHECK(each.explanation.cause == Cause::discontinuity);
}

TEST_CASE("spatial transformer: the f64 gradient on f32 inputs") {
  const Spec spec = load_report("spatial_transformer_1234");
  const Tensors sources = run(spec, spec.contexts[0], 1234).tensors;
  for (const std::string backend : {"reference", "cpu", "cuda-sim"}) {
    Tensors inputs(sources.size());
    for (const TensorId id : spec.program.inputs) inputs[id] = sources[id];
    const Context context{backend, Precision::usual_for(DType::f64)};
    const PassOutput trace = run(spec.program, context, inputs, Phase::train);
    const std::vector<double> gradient = values_of(named(spec, trace, "data.grad"));
    CHECK(gradient.at(363) == Approx(0.409341).margin(1e-6));
    CHECK_THAT((std::vector{gradient.at(0), gradient.at(1), gradient.at(2)}),
               Catch::Matchers::Approx(std::vector{-31.497637, -21.413604, 6.159131})
                   .epsilon(0)
                   .margin(1e-6));
  }
}

TEST_CASE("spatial transformer: failures are amplified rounding, and most seeds test nothing") {
  const Spec spec = load_report("spatial_transformer_1234");
  const CaseReport pinned = check(spec, 265);
  require_only_noise(pinned);
  const Failure failure = failure_on(pinned, "data.grad");
  CHECK(failure.explanation.cause == Cause::amplification);
  CHECK(failure.explanation.node.value().op == "spatial_transformer");

  const CaseReport empty = check(spec, 0);
  CHECK(empty.summary.failures.empty());
  CHECK(has_warning(empty, Warning::Kind::all_zero, "output"));
  CHECK(!has_warning(pinned, Warning::Kind::all_zero, "output"));
}

TEST_CASE("ROIAlign: the forward failure needs more digits to be seen") {
  const CaseReport report = check(load_report("roi_align_forward"), 1784);
  require_only_noise(report);
  CHECK_THAT(text_of(report), Catch::Contains("rtol=0.000010, atol=0.000000.") &&
                                  Catch::Contains("a=0.000873, b=0.000873\n") &&
                                  Catch::Contains("b=0.000873027"));
  CHECK(failure_on(report, "output").explanation.cause == Cause::cancellation);
}

TEST_CASE("ROIAlign: the gradient is off by a little over atol") {
  const Spec spec = load_report("roi_align_backward");
  const CaseReport report = check(spec, 2536);
  require_only_noise(report);
  const Failure failure = failure_on(report, "data.grad");
  CHECK(std::abs(failure.a - failure.b) == Approx(1e-5).margin(9e-6));

  // The tolerance that the report suggests really holds.
  Spec loosened = spec;
  loosened.tolerance.fixed[DType::f32] = failure.explanation.sufficient_tolerance.value();
  CHECK(check(loosened, 2536).summary.failures.empty());
}

TEST_CASE("RMSProp: one f16 ULP is more than the tolerance allows") {
  REQUIRE(load("configs/reports/rmsprop.json").size() == 144);
  const CaseReport report = check(load_report("rmsprop", {}, 77), 32417);
  require_only_noise(report);
  const Failure failure = failure_on(report, "weight");
  CHECK(failure.dtype == DType::f16);
  CHECK(ulp_distance(failure.a, failure.b, DType::f16) == 1);
  CHECK(failure.explanation.cause == Cause::rounding);
  CHECK_THAT(explanation_of(failure), Catch::Contains("finer than f16 can store"));
  CHECK(has_warning(check(load_report("rmsprop")), Warning::Kind::too_fine, "weight"));
}

TEST_CASE("every reported failure passes under the derived tolerance") {
  const std::vector<std::tuple<std::string, std::size_t, Seed>> pinned{
      {"deform_conv_1969284661", 0, 1969284661}, {"deform_conv_search", 0, 2542},
      {"deform_conv_search", 0, 9127},           {"spatial_transformer_1234", 0, 1234},
      {"spatial_transformer_1234", 0, 265},      {"roi_align_forward", 0, 1784},
      {"roi_align_backward", 0, 2536},           {"rmsprop", 77, 32417}};
  for (const auto& [name, matrix_case, seed] : pinned) {
    const CaseReport report = check(load_report(name, {.tolerance = "derived"}, matrix_case), seed);
    INFO(text_of(report));
    CHECK(report.summary.failures.empty());
  }
}

}  // namespace consistency::test
