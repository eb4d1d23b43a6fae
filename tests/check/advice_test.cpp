#include <fmt/format.h>

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"

namespace consistency::test {
namespace {

std::string report_on(const Bug& kernel, const std::string& body, const std::string& dtype) {
  const CaseReport report = check_with(
      kernel, fmt::format(R"("op": "{}", {}, "grad_req": "null", "contexts": ["faulty:{}"])",
                          kernel.op, body, dtype));
  REQUIRE(!report.summary.failures.empty());
  return text_of(report);
}

const std::string deep_linear =
    R"("inputs": {"data": [6, 2048], "weight": [6, 2048], "bias": [6]})";

/// `deep_linear`, whose k-th term takes its weight from `source(k)`, or is left out where that is
/// negative.
Bug linear_reading(const std::function<Index(Index)>& source) {
  return {"linear", [source](const Call& call, const auto& /*real*/) {
            for (Index i = 0; i < 36; ++i) {
              double sum = get(call.inputs[2], i % 6);
              for (Index k = 0; k < 2048; ++k) {
                if (source(k) >= 0)
                  sum += get(call.inputs[0], i / 6 * 2048 + k) *
                         get(call.inputs[1], i % 6 * 2048 + source(k));
              }
              put(call.results[0], i, sum);
            }
          }};
}

}  // namespace

TEST_CASE("missing terms are named, and no setting is offered for them") {
  const auto [first, end, words] =
      GENERATE(table<Index, Index, std::string>({{1984, 2048, "without the last 64 terms"},
                                                 {2047, 2048, "without the last term"},
                                                 {0, 16, "without the first 16 terms"},
                                                 {640, 672, "without terms 640 to 671"},
                                                 {77, 78, "without term 77"}}));
  const Bug skipping =
      linear_reading([from = first, to = end](Index k) { return k >= from && k < to ? -1 : k; });
  for (const std::string dtype : {"f32", "f16", "bf16"})
    CHECK_THAT(report_on(skipping, deep_linear, dtype),
               Catch::Contains(words) && !Catch::Contains("If that is meant"));
}

TEST_CASE("missing terms are found inside a formula") {
  const Bug short_sum{"softmax", [](const Call& call, const auto& /*real*/) {
                        for (Index i = 0; i < call.results[0].size; ++i) {
                          double sum = 0;
                          for (Index k = 0; k < 64; ++k)
                            sum += std::exp(get(call.inputs[0], i / 70 * 70 + k));
                          put(call.results[0], i, std::exp(get(call.inputs[0], i)) / sum);
                        }
                      }};
  CHECK_THAT(report_on(short_sum, R"("inputs": {"data": [8, 70]})", "f16"),
             Catch::Contains("without the last 6 terms, of 70"));
}

TEST_CASE(
    "an error of logic that a narrow accumulator's bound would cover is not put down to one") {
  const Bug misindexed = linear_reading([](Index k) { return k >= 2032 ? k ^ 1 : k; });
  for (const std::string dtype : {"f32", "bf16"})
    CHECK_THAT(report_on(misindexed, deep_linear, dtype), !Catch::Contains("If that is meant"));

  for (const Index positions : {16, 256}) {
    const Bug narrow_frequencies{
        "rope", [positions](const Call& call, const auto& /*real*/) {
          for (Index i = 0; i < positions * 16; ++i) {
            const Index position = i / 16, first = position * 32 + i % 16;
            const double frequency =
                format_of(DType::bf16).round(std::pow(1e4, static_cast<double>(i % 16) / -16));
            const double angle = static_cast<double>(position) * frequency;
            const double x = get(call.inputs[0], first), y = get(call.inputs[0], first + 16);
            put(call.results[0], first, x * std::cos(angle) - y * std::sin(angle));
            put(call.results[0], first + 16, y * std::cos(angle) + x * std::sin(angle));
          }
        }};
    const std::string body = fmt::format(R"("inputs": {{"data": [1, 1, {}, 32]}})", positions);
    CHECK_THAT(report_on(narrow_frequencies, body, positions == 16 ? "f16" : "bf16"),
               !Catch::Contains("If that is meant"));
  }
}

TEST_CASE("a defect says each thing once, with the attributes in effect") {
  const Bug off{"softmax",
                changing_output([](Index i, double y) { return i == 3 ? y + 0.125 : y; })};
  const std::string text = report_on(off, R"("inputs": {"data": [2, 5]})", "f32");
  INFO(text);
  CHECK_THAT(text, Catch::Contains("attrs  dim=-1") && Catch::Contains("Items are not equal:"));
  CHECK_THAT(text, Catch::Contains(" ULP"));
  CHECK(text.find(" ULP") == text.rfind(" ULP"));
  const std::size_t after_mxnets = text.find('\n', text.find(" b: array"));
  CHECK(lines_of(text.substr(after_mxnets + 1, text.find("\n\n", after_mxnets) - after_mxnets))
            .size() <= 5);
}

TEST_CASE("a right 16-bit result is not shown as using its whole tolerance") {
  const std::string text = text_of(check(
      parse(R"({"op": "mul", "inputs": {"a": [9999], "b": [9999]}, "contexts": ["cpu:bf16"]})"), 0,
      3));
  CHECK_THAT(text, !Catch::Contains("100%") && Catch::Contains("smallest relative error"));
}

TEST_CASE("a small result of larger terms is cancellation, and not range") {
  const Spec spec = parse(
      R"({"op": "sub", "contexts": ["cpu:f32", "cpu:f16"], "cast": "per_context", "grad_req": "null",
      "tolerance": {"rtol": 1e-3, "atol": 0}, "inputs": {"a": {"values": [0.25013]}, "b": {"values": [0.25011]}}})");
  CHECK(failure_on(check(spec), "output").explanation.cause == Cause::cancellation);
}

}  // namespace consistency::test
