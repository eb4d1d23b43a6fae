#include "libconsistency/power/power.hpp"

#include <nlohmann/json.hpp>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {
namespace {

using power::Fault;

power::PowerReport power_of(const std::string& text,
                            const std::optional<std::string>& tolerance = {}) {
  const auto load_with = [&](Overrides changes) {
    if (!changes.tolerance) changes.tolerance = tolerance;
    return cases_of(text, changes);
  };
  return power::measure(load_with, builtins(), {0, 2, 2});
}

std::optional<power::FaultResult> trial_of(const power::PowerReport& power, Fault fault,
                                           const std::string& target,
                                           const std::string& precision = "f32") {
  for (const power::FaultResult& trial : power.trials) {
    if (trial.fault == fault && trial.slot == power::FaultSite{precision, target}) return trial;
  }
  return {};
}

double smallest_error(const power::PowerReport& power, const power::FaultSite& slot) {
  return std::map(power.smallest_errors.begin(), power.smallest_errors.end()).at(slot);
}

/// What the fault leaves in a tensor of a spec's first context.
std::vector<double> planted(const std::string& body, Fault fault, const std::string& target) {
  const Spec spec = parse("{" + body + "}");
  const power::IdealKernel kernel(bound_inputs_of(spec, spec.contexts[0].precision), 0);
  const std::vector<power::Target> targets = power::targets_of(spec.program);
  const power::Target& found = *std::ranges::find(targets, target, &power::Target::name);
  return values_of(*kernel.with_fault({fault, &found, 0.5},
                                      power::IdealKernel::Spread::none)[found.tensors.back()]);
}

}  // namespace

TEST_CASE("each planted fault does what its name says") {
  // 1 + 2^-12 is 1 in TF32 and in f16, where 2048 + 1 is also 2048.
  const std::string dot = R"("op": "matmul", "contexts": ["cpu:f32"], "head_grad": "ones",
      "inputs": {"a": {"values": [2048, 1.000244140625, 4]}, "b": {"values": [1, 1, 1]}})";
  CHECK(planted(dot, Fault::last_term_dropped, "output") == Values{2049.000244140625});
  CHECK(planted(dot, Fault::tf32_inputs, "output") == Values{2053});
  CHECK(planted(dot, Fault::narrow_accumulator, "output") == Values{2054});
  CHECK(planted(dot, Fault::constant_factor, "a.grad") == Values{1.5, 1.5, 1.5});
  CHECK(planted(dot, Fault::zero_gradient, "a.grad") == Values{0, 0, 0});
  CHECK(planted(dot + R"(, "grad_req": "add")", Fault::add_ignored, "a.grad") == Values{1, 1, 1});

  CHECK(planted(R"("op": "abs", "contexts": ["cpu:f32"],
                   "inputs": {"data": {"shape": [10], "dist": "arange", "start": 1}})",
                Fault::tail_unwritten, "output") == Values{1, 2, 3, 4, 5, 6, 7, 8, 0, 0});
  CHECK(planted(R"("op": "add", "contexts": ["cpu:f16"],
                   "inputs": {"a": {"values": [1024, -1024]}, "b": {"values": [0.75, -0.75]}})",
                Fault::truncating_cast, "output") == Values{1024, -1024});
  CHECK(planted(R"("op": "embedding", "contexts": ["cpu:f32"], "head_grad": "ones",
                   "inputs": {"indices": {"values": [0, 1, 1, 1]}, "weight": [2, 1]})",
                Fault::lost_update, "weight.grad") == Values{1, 2});
}

TEST_CASE("the derived tolerance catches every fault of a linear layer") {
  const power::PowerReport power = power_of(R"({"op": "linear", "contexts": ["cpu:f32", "gpu:f16"],
      "grad_req": "add", "inputs": {"data": [7, 33], "weight": [5, 33]}})");
  CHECK(power.trials.size() > 30);
  for (const power::FaultResult& trial : power.trials) {
    CAPTURE(trial.fault, trial.slot.precision, trial.slot.target);
    CHECK(power.is_caught(trial));
  }
  CHECK(!trial_of(power, Fault::lost_update, "data.grad"));
  CHECK(!trial_of(power, Fault::truncating_cast, "output"));
  CHECK(trial_of(power, Fault::truncating_cast, "output", "f16"));
}

TEST_CASE("the smallest error that is seen is the first past a fixed rtol") {
  const power::PowerReport power = power_of(R"({"op": "exp", "contexts": ["cpu:f64", "cpu:f32"],
      "inputs": {"data": [9]}, "tolerance": {"rtol": 3e-3, "atol": 0}})");
  CHECK(smallest_error(power, {"f32", "output"}) == Approx(5e-3));
  CHECK(trial_of(power, Fault::constant_factor, "output").value().remedy ==
        R"("tolerance": "derived")");
}

TEST_CASE("power names the change to the spec that would catch a fault") {
  const power::PowerReport ones = power_of(R"({"op": "softmax", "contexts": ["cpu:f32"],
      "inputs": {"data": [4, 16]}, "head_grad": "ones"})");
  CHECK(trial_of(ones, Fault::zero_gradient, "data.grad").value().remedy ==
        R"("head_grad": "random")");
  CHECK(trial_of(ones, Fault::add_ignored, "data.grad").value().remedy == R"("grad_req": "add")");
  CHECK_THAT(trial_of(ones, Fault::tail_unwritten, "output").value().remedy,
             Catch::Contains("no multiple of 8"));

  const power::PowerReport sparse = power_of(R"({"op": "embedding", "contexts": ["cpu:f32"],
      "inputs": {"indices": [7], "weight": [1001, 1]}})");
  CHECK_THAT(trial_of(sparse, Fault::lost_update, "weight.grad").value().remedy,
             Catch::StartsWith("--edges"));

  const power::PowerReport null = power_of(R"({"op": "mul", "contexts": ["cpu:f32"],
      "inputs": {"a": [7], "b": [7]}, "grad_req": {"b": "null"}})");
  CHECK(trial_of(null, Fault::zero_gradient, "b.grad").value().remedy == R"("grad_req": "write")");
}

TEST_CASE("raising the RMSProp tolerance to 0.01 hid errors of any size in delta") {
  const std::string text = io::read_file(source_path("configs/reports/rmsprop.json"));
  const power::PowerReport before = power_of(text);
  const power::PowerReport after = power_of(text, R"({"rtol": 0.01, "atol": 0.01})");
  CHECK(smallest_error(before, {"f32", "delta"}) <= 0.005);
  CHECK(std::isinf(smallest_error(after, {"f32", "delta"})));
  CHECK(before.is_caught(trial_of(before, Fault::tail_unwritten, "delta").value()));
  CHECK(trial_of(after, Fault::tail_unwritten, "delta").value().seeds_caught == 0);
}

TEST_CASE("the power command reads a spec, and prints text or JSON") {
  const Scratch scratch;
  const Finished text = scratch.shell("consistency-check init gelu | consistency-check power -");
  CHECK(text.exit_code == 0);
  CHECK_THAT(text.out, Catch::Contains("seeds 0..8") && Catch::Contains("This test catches"));

  const std::string graph =
      "consistency-check power configs/operators/graph.json --case 0 --seeds 3..5 --context "
      "cpu:f32 --format json";
  const Finished json = scratch.shell(graph);
  CHECK(json.out == scratch.shell(graph + " --jobs 1").out);
  const nlohmann::json first = nlohmann::json::parse(json.out)["specs"][0]["faults"][0];
  CHECK(first["fault"] == "last_term_dropped");
  CHECK(first["tensor"] == "output of node 1 (linear)");
  CHECK(first["seeds_caught"] == 2);

  CHECK(scratch.shell("consistency-check power missing.json").exit_code == 2);
  scratch.write("empty.json",
                R"({"op": "relu", "inputs": {"data": [0]}, "contexts": ["cpu:f32"]})");
  CHECK(scratch.shell("consistency-check power empty.json").exit_code == 3);
}

}  // namespace consistency::test
