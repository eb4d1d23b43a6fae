#include <fmt/format.h>
#include "libconsistency/run/draws.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"

// Empty tensors, infinities, NaN, ties and fp8. The expected values are PyTorch's.
namespace consistency::test {
namespace {

constexpr double inf = INFINITY;

void require_exactly(const std::string& body, const std::map<std::string, Values>& expected) {
  const Spec spec =
      parse(R"({"contexts": ["reference:f32", "cpu:f32", "cuda-sim:f32"], "head_grad": "ones", )" +
            body + "}");
  for (const Context& context : spec.contexts) {
    const PassOutput trace = run(spec, context);
    for (const auto& [name, values] : expected) {
      const Values found = values_of(named(spec, trace, name));
      CAPTURE(body, context.backend, name, found);
      CHECK(std::ranges::equal(found, values, [](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b));
      }));
    }
  }
  CHECK(check_allowing_undecided(spec).summary.failures.empty());
}

std::string on(const std::string& op, const std::string& data, const std::string& attrs = "{}") {
  return R"("op": ")" + op + R"(", "attrs": )" + attrs + R"(, "inputs": {"data": )" + data + "}";
}

}  // namespace

TEST_CASE("reductions of nothing give what PyTorch gives") {
  const std::string last = R"({"dim": -1})";
  require_exactly(on("sum", "[2, 0]", last), {{"output", {0, 0}}});
  require_exactly(on("mean", "[2, 0]", last), {{"output", {NAN, NAN}}});
  require_exactly(on("logsumexp", "[1, 0]", last), {{"output", {-inf}}});
  require_exactly(on("var", "[2, 1]", last), {{"output", {NAN, NAN}}, {"data.grad", {NAN, NAN}}});
  require_exactly(R"("op": "matmul", "inputs": {"a": [1, 0], "b": [0, 2]})", {{"output", {0, 0}}});
}

TEST_CASE("minus infinity in logits and masks is a probability of zero") {
  const std::string logits = R"({"values": [[3, "-inf", 3], ["-inf", "-inf", "-inf"]]})";
  require_exactly(on("softmax", logits), {{"output", {0.5, 0, 0.5, NAN, NAN, NAN}}});
  const std::string attention = R"("op": "attention", "inputs": {"query": [2, 1], "key": [2, 1],
      "value": {"values": [[5], [7]]}, "attn_mask": {"values": )";
  for (const std::string mask :
       {R"([["-inf", 0], ["-inf", "-inf"]])", "[[false, true], [false, false]]"})
    require_exactly(attention + mask + "}}", {{"value.grad", {0, 1}}, {"output", {7, 0}}});
}

TEST_CASE("NaN wins a maximum, and passes through a clamp") {
  const std::string data = R"({"values": [[[[1, "nan", 3]]]]})";
  require_exactly(on("amax", data), {{"output", {NAN}}});
  require_exactly(on("max_pool2d", data, R"({"kernel_size": [1, 3]})"),
                  {{"output", {NAN}}, {"data.grad", {0, 1, 0}}});
  require_exactly(on("clamp", data, R"({"max": 2})"),
                  {{"output", {1, NAN, 2}}, {"data.grad", {1, 0, 0}}});
}

TEST_CASE("the kernels share the gradient of a tie as PyTorch does") {
  const std::string data = R"({"values": [[[[3, 1, 3]]]]})";
  require_exactly(on("amax", data), {{"data.grad", {0.5, 0, 0.5}}});
  require_exactly(on("max_pool2d", data, R"({"kernel_size": [1, 3]})"), {{"data.grad", {1, 0, 0}}});
  require_exactly(
      R"("op": "maximum", "inputs": {"a": {"values": [1, 2]}, "b": {"values": [1, 3]}})",
      {{"a.grad", {0.5, 0}}, {"b.grad", {0.5, 1}}});
}

TEST_CASE("a tie may share its gradient in any way that keeps the total") {
  const auto verdict_on = [](const Values& shares) {
    const Bug sharing{"amax", nullptr, [&](const Call& call, const auto& /*real*/) {
                        for (Index i = 0; i < 3; ++i) put(call.input_grads[0].view, i, shares[i]);
                      }};
    return check_with(sharing, on("amax", R"({"values": [3, 1, 3]})") +
                                   R"(, "head_grad": "ones", "contexts": ["faulty:f32"])");
  };
  CHECK(verdict_on({0, 0, 1}).summary.failures.empty());
  CHECK(verdict_on({0.25, 0, 0.75}).summary.failures.empty());
  CHECK(!verdict_on({0, 1, 0}).summary.failures.empty());
  CHECK(!verdict_on({2, 0, -1}).summary.failures.empty());
  CHECK(failure_on(verdict_on({1, 0, 1}), "data.grad").explanation.patterns == Names{"tie_shares"});
}

TEST_CASE("flushing subnormal numbers is a defect unless it is declared") {
  const auto verdict_on = [](double least_kept, const std::string& declared) {
    const Bug flushing{"abs",
                       changing_output([&](Index, double x) { return x < least_kept ? 0 : x; })};
    return check_with(
        flushing,
        on("abs", R"({"values": [1e-38, 1e-37, 1]})") +
            R"(, "contexts": [{"backend": "faulty", "dtype": "f32", "flush_subnormals": )" +
            declared + "}]");
  };
  CHECK_THAT(explanation_of(failure_on(verdict_on(0x1p-126, "false"), "output")),
             Catch::Contains(R"(add "flush_subnormals": true)"));
  CHECK(verdict_on(0x1p-126, "true").summary.failures.empty());
  CHECK(!verdict_on(1e-36, "true").summary.failures.empty());
}

TEST_CASE("a cast to fp8 rounds ties to even, and overflows as PyTorch's does") {
  const std::string data = R"({"values": [1.0625, 1.1875, 0.001, 500, -1e6, "nan"]})";
  require_exactly(on("cast", data, R"({"dtype": "e4m3"})"),
                  {{"output", {1, 1.25, 0x1p-9, 448, -448, NAN}}});
  require_exactly(on("cast", data, R"({"dtype": "e4m3", "saturate": false})"),
                  {{"output", {1, 1.25, 0x1p-9, NAN, NAN, NAN}}});
  require_exactly(on("cast", data, R"({"dtype": "e5m2"})"),
                  {{"output", {1, 1.25, 0x1p-10, 512, -inf, NAN}}});
}

TEST_CASE("fp8 inputs are rounded once, and multiplied in the context's dtype") {
  const Spec spec = parse(R"({"op": "matmul", "head_grad": "ones",
      "inputs": {"a": {"values": [1.1, 300]}, "b": {"values": [1.1, 300]}},
      "contexts": [{"backend": "cpu", "dtype": "f32", "dtypes": {"a": "e4m3", "b": "e5m2"}}]})");
  for (const std::string backend : {"reference", "cpu", "cuda-sim"}) {
    const PassOutput trace = run(spec, {backend, spec.contexts[0].precision});
    CHECK(named(spec, trace, "output").at(0) == 1.125 * 1 + 288 * 320);
    CHECK(named(spec, trace, "a.grad").dtype() == DType::f32);
  }
}

TEST_CASE("batch_norm infers from the running statistics, and training updates them") {
  const Spec spec = parse(R"({"op": "batch_norm", "attrs": {"eps": 0, "momentum": 0.5},
      "contexts": ["reference:f64", "cpu:f64", "cuda-sim:f64"], "inputs": {"data": {"values": [[1], [5]]},
      "running_mean": {"values": [-1]}, "running_var": {"values": [4]}}})");
  for (const Context& context : spec.contexts) {
    const PassOutput trained = run(spec, context);
    CHECK(values_of(named(spec, trained, "output")) == Values{-1, 1});
    CHECK(named(spec, trained, "running_mean").at(0) == 1);
    CHECK(named(spec, trained, "running_var").at(0) == 6);
    const PassOutput inferred =
        run(spec.program, context, own_sources(spec, context.precision, 0), Phase::predict);
    CHECK(values_of(named(spec, inferred, "output")) == Values{1, 3});
  }
}

TEST_CASE("a sampler may scale a coordinate before it shifts it, as cuDNN does") {
  constexpr float y = -1.3745867F;
  const float weight = 1 + (y * 2.5F + 2.5F);
  const std::string body =
      R"("op": "grid_sample", "attrs": {"align_corners": true}, "grad_req": "null", "contexts": ["faulty:f32"],
      "inputs": {"data": {"shape": [1, 1, 6, 1], "dist": "constant", "value": 1}, "grid": {"values": [[[[0, -1.3745867]]]]}})";
  const auto is_accepted = [&](float value) {
    const Bug giving{"grid_sample", changing_output([=](Index, double) { return value; })};
    return check_with(giving, body).summary.failures.empty();
  };
  CHECK(is_accepted(weight));
  CHECK(!is_accepted(weight + 4e-6F));
}

TEST_CASE("remainder's gradient may add the wrap on its own, as JAX does") {
  // -11 / 2 is -5, and then a wrap. For this g, f32 holds 6g, and 5g + g is not that.
  constexpr float g = 0.16063043F;
  REQUIRE(5 * g + g != 6 * double{g});

  const Bug wrapping{"remainder", nullptr, [=](const Call& call, const auto& real) {
                       real(call);
                       put(call.input_grads[1].view, 0, 5 * g + g);
                     }};
  const std::string body = fmt::format(
      R"("op": "remainder", "inputs": {{"a": {{"values": [-11]}}, "b": {{"values": [2]}}}},
      "gradients": {{"output.grad": {{"values": [{}]}}}}, "contexts": ["faulty:f32"])",
      g);
  CHECK(check_with(wrapping, body).summary.failures.empty());
}

TEST_CASE("a long variance, which is joined in halves, is within its bound") {
  const CaseReport report =
      check(parse(R"({"op": "var", "grad_req": "null", "contexts": ["cpu:f32"],
      "inputs": {"data": {"shape": [300001], "dist": "arange", "step": 0.01}}})"));
  CHECK(report.summary.decided == 1);
  CHECK(report.summary.failed == 0);
}

}  // namespace consistency::test
