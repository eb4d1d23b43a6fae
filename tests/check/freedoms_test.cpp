#include <fmt/format.h>

#include <numeric>
#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/command.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"
#include "tests/support/tensor_core_kernels.hpp"

namespace consistency::test {
namespace {

/// A kernel that takes one freedom, and a spec on which that shows.
struct Liberty {
  Bug kernel;
  std::string body;
  std::string dtype = "f32";
  std::string keys = {};  ///< More for its context.

  CaseReport judged(const std::string& settings = "") const {
    return check_with(
        kernel,
        fmt::format(R"("op": "{}", {}, "contexts": [{{"backend": "faulty", "dtype": "{}", {}}}])",
                    kernel.op, body, dtype, keys + settings));
  }

  void passes_by_default(Freedom freedom) const {
    const CaseReport report = judged();
    INFO(text_of(report));
    CHECK(report.summary.failures.empty());
    CHECK(report.needed_by(0).has(freedom));
    const CaseReport forbidden = judged(fmt::format(R"("forbid": ["{}"])", name_of(freedom)));
    REQUIRE(!forbidden.summary.failures.empty());
    CHECK_THAT(text_of(forbidden),
               Catch::Contains(fmt::format(R"(take "{}" out of "forbid")", name_of(freedom))));
  }

  void passes_only_by_name(const std::string& names) const {
    const CaseReport report = judged();
    REQUIRE(!report.summary.failures.empty());
    const std::string line = fmt::format(R"("allow": [{}])", names);
    CHECK_THAT(text_of(report), Catch::Contains(line) && Catch::Contains("It would stop catching"));
    CHECK(judged(line).summary.failures.empty());
  }
};

std::vector<float> floats_of(const View& view) {
  std::vector<float> values(view.size);
  for (Index i = 0; i < view.size; ++i) values[i] = static_cast<float>(get(view, i));
  return values;
}

Bug elementwise(const std::string& op, const std::function<double(float)>& function) {
  return {op, [function](const Call& call, const auto& /*real*/) {
            for (Index i = 0; const float x : floats_of(call.inputs[0]))
              put(call.results[0], i++, function(x));
          }};
}

std::string forward_on(const std::string& data) {
  return R"("grad_req": "null", "inputs": {"data": )" + data + "}";
}

float in_bf16(float x) { return static_cast<float>(format_of(DType::bf16).round(double{x})); }

}  // namespace

TEST_CASE("what the tensor cores compute passes by default") {
  Seed seed = 0;
  for (const TensorCore& core : tensor_cores) {
    for (const std::string op : {"matmul", "linear", "conv2d", "attention"}) {
      ++seed;
      const TensorCoreCase one{
          core, op, op == "attention" ? 100 : 1024, 64, seed % 3 != 0, op != "attention"};
      if (!one.exists()) continue;
      const CaseReport report = check(one.recorded(builtins(), seed), seed);
      INFO(core.device << " " << text_of(report));
      CHECK(report.summary.failures.empty());
    }
  }
}

TEST_CASE("a pass says that it needed tensor cores, and a dropped term still fails") {
  Spec spec =
      TensorCoreCase{tensor_cores[1], "matmul", 2048, 64, true, true}.recorded(builtins(), 0);
  CHECK_THAT(text_of(check(spec)), Catch::Contains("ctx 0 needed tensor_cores"));

  Spec forbidden = spec;
  Freedoms& freedoms = forbidden.contexts[0].precision.freedoms;
  freedoms = freedoms - Freedoms{Freedom::tensor_cores};
  CHECK(!check(forbidden).summary.failures.empty());

  SharedTensor& output = spec.contexts[0].recording[spec.program.outputs[0]];
  Tensor short_of_a_term(DType::f32, output->shape());
  for (Index i = 0; i < output->size(); ++i) short_of_a_term.set(i, output->at(i) - 0.25);
  output = share(std::move(short_of_a_term));
  CHECK(failure_on(check(spec), "output").failed == 64);

  const std::string rounding =
      R"({"op": "matmul", "inputs": {"a": [8, 999], "b": [999, 8]}, "contexts": ["cpu:f16"]})";
  CHECK(check(parse(rounding)).needed_by(0).is_empty());
}

TEST_CASE("an fp8 sum that never moves to f32 fails, by name") {
  const TensorCore& hopper = *std::ranges::find(tensor_cores, 32, &TensorCore::block);
  const Bug fast{"matmul", [&](const Call& call, const auto& /*real*/) {
                   const std::vector a = floats_of(call.inputs[0]), b = floats_of(call.inputs[1]);
                   const FloatFormat e4m3 = format_of(DType::e4m3);
                   for (Index row = 0; row < 16; ++row)
                     put(call.results[0], row,
                         hopper.multiply_add(std::span(a).subspan(row * 4096, 4096), b, 0,
                                             {e4m3, e4m3, format_of(DType::f32)}));
                 }};
  Liberty{
      fast,
      R"("grad_req": "null", "inputs": {"a": {"shape": [16, 4096], "mean": 0.3}, "b": {"shape": [4096], "mean": 0.3}})",
      "f32", R"("dtypes": {"a": "e4m3", "b": "e4m3"},)"}
      .passes_only_by_name(R"("fast_fp8_sums")");
}

TEST_CASE("attention may store its scores") {
  const Bug eager{"attention", [](const Call& call, const auto& /*real*/) {
                    const std::vector q = floats_of(call.inputs[0]), k = floats_of(call.inputs[1]),
                                      v = floats_of(call.inputs[2]);
                    for (Index row = 0; row < 32; ++row) {
                      std::vector<float> powers;
                      for (Index key = 0; key < 32; ++key) {
                        const float score =
                            std::inner_product(&q[row * 8], &q[row * 8] + 8, &k[key * 8], 0.0F);
                        powers.push_back(std::exp(in_bf16(in_bf16(score) / std::sqrt(8.0F))));
                      }
                      const float sum = std::accumulate(powers.begin(), powers.end(), 0.0F);
                      for (Index e = 0; e < 8; ++e) {
                        float total = 0;
                        for (Index key = 0; key < 32; ++key)
                          total += in_bf16(powers[key] / sum) * v[key * 8 + e];
                        put(call.results[0], row * 8 + e, total);
                      }
                    }
                  }};
  Liberty{
      eager,
      R"("grad_req": "null", "inputs": {"query": {"shape": [1, 1, 32, 8], "std": 5}, "key": [1, 1, 32, 8], "value": [1, 1, 32, 8]})",
      "bf16"}
      .passes_by_default(Freedom::stored_scores);
}

TEST_CASE("a loss may store its gradient and then scale it") {
  const Bug in_forward{
      "cross_entropy", nullptr, [](const Call& call, const auto& /*real*/) {
        const std::vector x = floats_of(call.inputs[0]);
        for (Index i = 0; i < std::ssize(x); ++i) {
          double sum = 0;
          for (const float logit : std::span(x).subspan(i / 300 * 300, 300)) sum += std::exp(logit);
          const double unscaled =
              std::exp(x[i]) / sum -
              (get(call.inputs[1], i / 300) == static_cast<double>(i % 300) ? 1 : 0);
          put(call.input_grads[0].view, i,
              in_bf16(static_cast<float>(unscaled)) * get(call.result_grads[0], i / 300));
        }
      }};
  Liberty{in_forward,
          R"("attrs": {"reduction": "none"}, "inputs": {"data": [64, 300], "target": [64]})",
          "bf16"}
      .passes_by_default(Freedom::stored_intermediates);
}

TEST_CASE("a remainder may take the floor of the rounded quotient, while that is small") {
  const Bug floored{"remainder", [](const Call& call, const auto& /*real*/) {
                      const float a = floats_of(call.inputs[0])[0],
                                  b = floats_of(call.inputs[1])[0];
                      put(call.results[0], 0, a - std::floor(a / b) * b);
                    }};
  const auto operands = [](const std::string& a, const std::string& b) {
    return fmt::format(
        R"("grad_req": "null", "inputs": {{"a": {{"values": [{}]}}, "b": {{"values": [{}]}}}})", a,
        b);
  };
  // The quotient is 9.99999985.
  Liberty{floored, operands("1", "0.1")}.passes_by_default(Freedom::rounded_quotient);
  CHECK(!Liberty{floored, operands("1e10", "3")}.judged().summary.failures.empty());
  const Bug gives_the_divisor{"remainder", changing_output([](Index, double) { return 3; })};
  CHECK(!Liberty{gives_the_divisor, operands("6", "3")}.judged().summary.failures.empty());
}

TEST_CASE("either slope passes on a sampler's outer border, and only there") {
  const Bug flat{"deform_conv2d", nullptr, [](const Call& call, const auto& real) {
                   real(call);
                   put(call.input_grads[1].view, 0, 0);
                 }};
  const auto at = [&](const std::string& offset) {
    return Liberty{
        flat,
        R"("inputs": {"data": [1, 1, 1, 1], "weight": [1, 1, 1, 1], "offset": {"shape": [1, 2, 1, 1], "values": [)" +
            offset + ", 0.25]}}"};
  };
  CHECK(at("-1").judged().needed_by(0).has(Freedom::border_slope));
  CHECK(!at("-1").judged(R"("forbid": "border_slope")").summary.failures.empty());
  CHECK(!at("-0.999").judged().summary.failures.empty());
}

TEST_CASE("rotary angles may be computed in f32") {
  const Bug in_f32{
      "rope", [](const Call& call, const auto& /*real*/) {
        const std::vector x = floats_of(call.inputs[0]);
        for (Index i = 0; i < std::ssize(x) / 2; ++i) {
          const Index position = i / 4, first = position * 8 + i % 4;
          const float angle =
              static_cast<float>(position) * std::pow(1e4F, static_cast<float>(i % 4) / -4);
          put(call.results[0], first, x[first] * std::cos(angle) - x[first + 4] * std::sin(angle));
          put(call.results[0], first + 4,
              x[first + 4] * std::cos(angle) + x[first] * std::sin(angle));
        }
      }};
  Liberty{in_f32, forward_on("[1, 1, 512, 8]")}.passes_by_default(Freedom::rounded_angles);
}

TEST_CASE("a fused graph can be held to no stores between its nodes") {
  const auto judged = [](const std::string& backend, const std::string& forbidden) {
    const Spec spec = parse(fmt::format(R"({{"inputs": {{"x": [999]}}, "grad_req": "null",
        "graph": [{{"op": "exp", "inputs": {{"data": "x"}}, "output": "e"}}, {{"op": "log", "inputs": {{"data": "e"}}, "output": "y"}}],
        "contexts": [{{"backend": "{}", "dtype": "bf16", "forbid": [{}]}}]}})",
                                        backend, forbidden));
    return check(fused(spec));
  };
  CHECK(judged("cpu", "").needed_by(0).has(Freedom::stored_intermediates));
  CHECK(!judged("cpu", R"("stored_intermediates")").summary.failures.empty());
  CHECK(judged("reference", "").needed_by(0).is_empty());
  CHECK(judged("reference", R"("stored_intermediates")").summary.failures.empty());
}

TEST_CASE("less accurate formulas fail, by name") {
  const auto wobble = [](float x) { return std::sin(1e4 * x); };
  SECTION("fast intrinsics") {
    Liberty{elementwise("log",
                        [&](float x) {
                          return std::log(double{x}) +
                                 (x >= 0.5 && x <= 2 ? std::exp2(-21.41) * wobble(x) : 0);
                        }),
            forward_on("[999]")}
        .passes_only_by_name(R"("fast_math")");
    Liberty{elementwise("tanh", [&](float x) { return std::tanh(x) * (1 + 0x1p-11 * wobble(x)); }),
            forward_on("[999]")}
        .passes_only_by_name(R"("fast_math")");
  }
  SECTION("sigmoid and tanh") {
    const std::string wide = forward_on(R"({"shape": [999], "std": 4})");
    Liberty{elementwise("sigmoid", [](float x) { return 0.5F * std::tanh(0.5F * x) + 0.5F; }), wide}
        .passes_only_by_name(R"("sigmoid_via_tanh")");
    Liberty{elementwise("silu",
                        [&](float x) {
                          return x * (0.5 * std::tanh(0.5 * x) * (1 + 0x1p-11 * wobble(x)) + 0.5);
                        }),
            wide}
        .passes_only_by_name(R"("fast_math", "sigmoid_via_tanh")");
    Liberty{elementwise("tanh", [](float x) { return 2 / (1 + std::exp(-2 * x)) - 1; }),
            forward_on("[999]")}
        .passes_only_by_name(R"("tanh_via_exp")");
  }
  SECTION("the whole log-sum-exp") {
    for (const std::string op : {"softmax", "log_softmax"}) {
      const Bug merged{op, [op](const Call& call, const auto& /*real*/) {
                         const std::vector x = floats_of(call.inputs[0]);
                         for (Index i = 0; i < std::ssize(x); ++i) {
                           const std::span row = std::span(x).subspan(i / 8 * 8, 8);
                           const float largest = std::ranges::max(row);
                           float sum = 0;
                           for (const float logit : row) sum += std::exp(logit - largest);
                           const float shifted = x[i] - (largest + std::log(sum));
                           put(call.results[0], i, op == "softmax" ? std::exp(shifted) : shifted);
                         }
                       }};
      Liberty{merged, forward_on(R"({"shape": [16, 8], "mean": 1000})")}.passes_only_by_name(
          R"("softmax_from_lse")");
    }
  }
  SECTION("a variance in one pass") {
    const Bug one_pass{
        "var", [](const Call& call, const auto& /*real*/) {
          const std::vector x = floats_of(call.inputs[0]);
          for (Index row = 0; row < 32; ++row) {
            const float* const first = &x[row * 16];
            const float mean = std::accumulate(first, first + 16, 0.0F) / 16;
            put(call.results[0], row,
                (std::inner_product(first, first + 16, first, 0.0F) - 16 * mean * mean) / 15);
          }
        }};
    Liberty{one_pass,
            R"("attrs": {"dim": 1}, )" + forward_on(R"({"shape": [32, 16], "mean": 100})")}
        .passes_only_by_name(R"("one_pass_variance")");
  }
}

TEST_CASE("stochastic rounding and 16-bit partial sums fail, by name") {
  const Bug stochastic = elementwise("exp", [random = std::make_shared<std::mt19937>()](float x) {
    const double step = format_of(DType::bf16).ulp(double{std::exp(x)});
    return std::floor(std::exp(x) / step + static_cast<double>((*random)()) * 0x1p-32) * step;
  });
  const Liberty rounds{stochastic, forward_on("[999]"), "bf16"};
  rounds.passes_only_by_name(R"("stochastic_rounding")");
  CHECK_THAT(text_of(rounds.judged()), Catch::Contains("could then miss a truncating cast"));

  const Bug split{"sum", [](const Call& call, const auto& /*real*/) {
                    const std::vector x = floats_of(call.inputs[0]);
                    for (Index row = 0; row < 200; ++row) {
                      float total = 0;
                      for (const float* part = &x[row * 256]; part < &x[row * 256] + 256;
                           part += 32)
                        total = in_bf16(total + in_bf16(std::accumulate(part, part + 32, 0.0F)));
                      put(call.results[0], row, total);
                    }
                  }};
  Liberty{split, R"("attrs": {"dim": 1}, )" + forward_on("[200, 256]"), "bf16"}.passes_only_by_name(
      R"("narrow_partial_sums")");
}

TEST_CASE_METHOD(Command,
                 "freedoms are checked as they are read, shown, and saved with a failure") {
  const auto with = [&](const std::string& keys) {
    write(
        "spec.json",
        R"({"op": "softmax", "inputs": {"data": [99]}, "seed": 0, "tolerance": {"rtol": 0, "atol": 0},
        "contexts": ["cpu:f64", {"backend": "cpu", "dtype": "f32", )" +
            keys + "}]}");
    return tool("spec.json --save saved");
  };
  CHECK_THAT(with(R"("allow": ["fastmath"])").err,
             Catch::Contains("spec.json:2") && Catch::Contains("fast_math"));
  CHECK_THAT(with(R"("allow": "fast_math", "forbid": "fast_math")").err,
             Catch::Contains(R"(is in "allow" too)"));
  const std::string name = "f32 allow=fast_math forbid=tensor_cores";
  CHECK_THAT(with(R"("allow": " Fast_Math", "forbid": ["tensor_cores"])").out,
             Catch::Contains("cpu:" + name));
  CHECK_THAT(tool("saved").out, Catch::Contains("recorded:" + name));
}

}  // namespace consistency::test
