#include <utility>

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/tampered.hpp"

namespace consistency::test {
namespace {

const std::string guarded_relu = R"("op": "relu", "inputs": {"data": [2, 5]})";
const std::string guarded_linear =
    R"("op": "linear", "inputs": {"data": [2, 5], "weight": [3, 5]})";

/// Two contexts that share the fault, under a tolerance that sees nothing: only a guard can fail.
CaseReport check_guards(const Bug& fault, const std::string& body,
                        const std::string& dtype = "f32") {
  const std::string context = "\"faulty:" + dtype + "\"";
  return check_with(fault, body + R"(, "tolerance": {"rtol": 1e9, "atol": 1e9}, "contexts": [)" +
                               context + ", " + context + "]");
}

Failure require_breach(const CaseReport& report, const std::string& guard,
                       const std::string& tensor) {
  Failure failure = failure_on(report, tensor);
  CHECK(failure.guard == guard);
  CHECK(failure.explanation.cause == Cause::defect);
  CHECK(failure.explanation.wrong_contexts == std::vector{failure.a_context});
  CHECK(status_of({&report, 1}) == Status::fail);
  return failure;
}

}  // namespace

TEST_CASE("an RMSProp kernel that writes g back into grad is a defect that names it") {
  Bug fault{"rmsprop", [](const Call& call, const auto& real) {
              const double decayed = get(call.inputs[1], 4) + 0.07 * get(call.inputs[0], 4);
              real(call);
              put(call.inputs[1], 4, decayed);
            }};
  const std::string body =
      R"("op": "rmsprop", "attrs": {"weight_decay": 0.07}, "inputs": {"weight": [2, 3], "grad": [2, 3]})";
  const Failure failure = require_breach(check_guards(fault, body), "input_modified", "grad");
  CHECK(failure.location == Shape{1, 1});
  CHECK_THAT(explanation_of(failure), Catch::Contains("modified its input grad"));

  fault.amend_contract = [](Contract& contract) { contract.may_overwrite = {"grad"}; };
  CHECK(check_guards(fault, body).summary.failures.empty());
}

TEST_CASE("an element left unwritten is a defect") {
  const std::string dtype = GENERATE("f64", "f32", "f16", "bf16");
  Bug fault{"relu", [](const Call& call, const auto& /*real*/) {
              for (Index i = 0; i < 8; ++i) put(call.results[0], i, 1);
            }};
  const Failure failure =
      require_breach(check_guards(fault, guarded_relu, dtype), "unwritten", "output");
  CHECK(failure.failed == 2);
  CHECK(failure.location == Shape{1, 3});

  fault.amend_contract = [](Contract& contract) { contract.zeroed = {"output"}; };
  CHECK(check_guards(fault, guarded_relu, dtype).summary.failures.empty());
}

TEST_CASE("a NaN that the kernel computed is not an unwritten element") {
  CHECK(check_guards({"relu", changing_output([](Index, double) { return -NAN; })}, guarded_relu)
            .summary.failures.empty());
}

TEST_CASE("a write outside a tensor is a defect") {
  const Index offset = GENERATE(-1, 10, 40);
  const Bug fault{"relu", [=](const Call& call, const auto& real) {
                    real(call);
                    put(call.results[0], offset, 0);
                  }};
  CHECK(require_breach(check_guards(fault, guarded_relu), "out_of_bounds", "output").location ==
        Shape{offset});
}

TEST_CASE("add must not overwrite, and null must not write") {
  const Bug always_writes{"linear", nullptr, [](Call call, const auto& real) {
                            call.input_grads[1].req = GradReq::write;
                            real(call);
                          }};
  CHECK(require_breach(check_guards(always_writes, guarded_linear + R"(, "grad_req": "add")"),
                       "add_overwrote", "weight.grad")
            .failed == 15);
  require_breach(
      check_guards(always_writes, guarded_linear + R"(, "grad_req": {"weight": "null"})"),
      "null_written", "weight.grad");
  CHECK(check_guards(always_writes, guarded_linear).summary.failures.empty());
}

TEST_CASE("a kernel's fault is a failure of its context") {
  const Bug fault{"relu", [](const Call& /*call*/, const auto& /*real*/) {
                    throw KernelFault("an illegal address was read");
                  }};
  CHECK_THAT(explanation_of(require_breach(check_guards(fault, guarded_relu), "crashed", "")),
             Catch::Contains("illegal address"));
}

TEST_CASE("a crash is reported although it leaves the device unusable") {
  bool crashed = false;
  const Catalogue catalogue = with_fault({"relu", [&](const Call& /*call*/, const auto& /*real*/) {
                                            if (std::exchange(crashed, true))
                                              throw CannotTest("unusable");
                                            throw KernelFault("an illegal address was read");
                                          }});
  const Spec spec =
      parse("{" + guarded_relu + R"(, "contexts": ["faulty:f64", "faulty:f32"]})", catalogue);
  require_breach(sweep(spec, catalogue, {0, 3}), "crashed", "");
}

TEST_CASE("the contract gives workspace, saved tensors and in-place results") {
  std::vector<double> seen;
  const Bug watching{
      "relu",
      [&](const Call& call, const auto& /*real*/) {
        seen = {get(call.buffers[0], 2), call.results[0].data == call.inputs[0].data ? 1.0 : 0.0};
        put(call.buffers[0], 2, 5);
        put(call.buffers[1], 0, 42);
      },
      [&](const Call& call, const auto& real) {
        seen.insert(seen.end(), {get(call.buffers[0], 2), get(call.buffers[1], 0)});
        real(call);
      },
      [](Contract& contract) {
        contract.buffers = {{"scratch", 3, DType::f32, Buffer::Use::each_call, true},
                            {"kept", 1, DType::f64, Buffer::Use::saved}};
        contract.in_place = {{"output", "data"}};
      }};
  CHECK(check_guards(watching, guarded_relu).summary.failures.empty());
  CHECK(seen == std::vector<double>{0, 1, 0, 42});
}

TEST_CASE("repeats report what varies, and whether it stays within bounds") {
  const Spec atomics = parse(
      R"({"op": "roi_align", "attrs": {"output_size": 4}, "inputs": {"data": [1, 2, 5, 5], "rois": [9, 5]},
                                 "contexts": ["cpu:f32", "cuda-sim:f32"]})");
  const CaseReport harmless = sweep(atomics, builtins(), {.repeats = 3});
  REQUIRE(harmless.summary.variations.size() == 1);
  CHECK(harmless.summary.variations[0].context == 1);
  CHECK(harmless.summary.variations[0].tensor == "data.grad");
  CHECK(harmless.summary.variations[0].within_bounds);
  CHECK(harmless.summary.failures.empty());

  int calls = 0;
  const Catalogue racy = with_fault({"relu", changing_output([&](Index i, double x) {
                                       return i == 0 && ++calls == 6 ? x + 1 : x;
                                     })});
  const CaseReport harmful = sweep(
      parse("{" + guarded_relu + R"(, "contexts": ["faulty:f32"]})", racy), racy, {.repeats = 4});
  REQUIRE(harmful.summary.variations.size() == 1);
  CHECK(!harmful.summary.variations[0].within_bounds);
  CHECK(failure_on(harmful, "output").explanation.cause == Cause::defect);
}

}  // namespace consistency::test
