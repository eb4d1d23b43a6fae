#include <fmt/format.h>

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

// Values worked out by hand, for what PyTorch has no form of, and awkward inputs.
namespace consistency::test {
namespace {

void require_values(const std::string& body, const std::map<std::string, Values>& expected) {
  const Spec spec =
      parse(R"({"contexts": ["reference:f64", "cpu:f64", "cuda-sim:f64"], "head_grad": "ones", )" +
            body + "}");
  for (const Context& context : spec.contexts) {
    const PassOutput trace = run(spec, context);
    for (const auto& [name, values] : expected) {
      CAPTURE(context.backend, name);
      CHECK_THAT(values_of(named(spec, trace, name)),
                 Catch::Matchers::Approx(values).epsilon(1e-12).margin(1e-15));
    }
  }
}

void require_consistent(const std::string& body) {
  const Spec spec = parse(
      R"({"contexts": ["reference:f32", "cpu:f64", "cuda-sim:f64", "cpu:f32", "cuda-sim:f32", "cpu:f16",
                                           "cuda-sim:f16", "cpu:bf16", "cuda-sim:bf16"], )" +
      body + "}");
  const CaseReport report = sweep(spec, builtins(), {0, 4});
  INFO(body << "\n" << text_of(report));
  CHECK(report.summary.runs == 4);
  CHECK(report.summary.failures.empty());
}

}  // namespace

TEST_CASE("the two borders of deform_conv2d differ within a pixel of the edge") {
  // One row of three pixels, each sampled after a move across: to -0.25, 1.5 and 2.25.
  const auto spec = [](const std::string& border) {
    return R"("op": "deform_conv2d", "attrs": {"border": ")" + border + R"("}, "inputs": {
        "data": {"values": [[[[4, 10, 20]]]]}, "weight": {"values": [[[[1]]]]},
        "offset": {"values": [[[[0, 0, 0]], [[-0.25, 0.5, 0.25]]]]}})";
  };
  require_values(spec("zeros"), {{"output", {3, 15, 15}},
                                 {"offset.grad", {-3, -15, -15, 4, 10, -20}},
                                 {"data.grad", {0.75, 0.5, 1.25}}});
  require_values(spec("clamp"), {{"output", {0, 15, 20}},
                                 {"offset.grad", {0, 0, 0, 0, 10, 0}},
                                 {"data.grad", {0, 0.5, 1.5}}});
}

TEST_CASE("rmsprop puts eps inside the root unless told otherwise") {
  // g = 5 * 0.5 + 0.75 * 2 = 4, and n = 0.25 * 16 = 4.
  const std::string common =
      R"("op": "rmsprop", "inputs": {"weight": {"values": [2]}, "grad": {"values": [5]}},
      "attrs": {"lr": 0.3, "alpha": 0.75, "rescale_grad": 0.5, "weight_decay": 0.75, )";
  require_values(common + R"("eps": 5})", {{"n", {4}}, {"weight", {2 - 0.3 * 4 / 3}}});
  require_values(common + R"("eps": 4, "eps_placement": "outside"})",
                 {{"weight", {2 - 0.3 * 4 / 6}}});
  require_values(common + R"("eps": 1, "centered": true})",
                 {{"mean", {1}}, {"delta", {-0.6}}, {"weight", {1.4}}});
  require_values(common + R"("eps": 0, "clip_gradient": 2, "clip_weights": 1.25})",
                 {{"n", {1}}, {"weight", {1.25}}});
}

TEST_CASE("multi_precision keeps updates that are too small for f16") {
  const auto final_weight = [](const std::string& backend, bool multi_precision) {
    const Spec spec = parse(fmt::format(R"({{"op": "rmsprop", "contexts": ["{}:f16"],
        "attrs": {{"lr": 2e-4, "alpha": 0, "steps": 10, "multi_precision": {}}},
        "inputs": {{"weight": {{"values": [1.5]}}, "grad": {{"values": [1]}}}}}})",
                                        backend, multi_precision));
    return named(spec, run(spec, spec.contexts[0]), "weight").at(0);
  };
  for (const std::string backend : {"cpu", "cuda-sim"}) {
    CHECK(final_weight(backend, false) == 1.5);
    CHECK(final_weight(backend, true) == 1.5 - 2 * 0x1p-10);
  }
}

TEST_CASE("a tensor used twice gets both gradients, even on one node") {
  require_values(R"("inputs": {"x": {"values": [[1, 2], [3, 4]]}},
                    "graph": [{"op": "linear", "inputs": {"data": "x", "weight": "x"}, "output": "y"}])",
                 {{"y", {5, 11, 11, 25}}, {"x.grad", {8, 12, 8, 12}}});
  require_values(R"("inputs": {"x": {"values": [-1, 2]}}, "outputs": ["y", "z", "k"], "graph": [
                    {"op": "relu", "inputs": {"data": "x"}, "output": "y"}, {"op": "relu", "inputs": {"data": "y"}, "output": "z"},
                    {"op": "relu", "inputs": {"data": 7}, "output": "k"}])",
                 {{"z", {0, 2}}, {"k", {7}}, {"x.grad", {0, 2}}});
}

TEST_CASE("add starts from a gradient that is not zero") {
  const Spec spec = parse(
      R"({"op": "flatten", "inputs": {"data": [2, 3]}, "contexts": ["reference:f64", "cpu:f64", "cuda-sim:f64"],
                              "grad_req": "add", "head_grad": "ones"})");
  for (const Context& context : spec.contexts) {
    const PassOutput trace = run(spec, context);
    for (Index i = 0; i < 6; ++i) {
      const double initial = named(spec, trace, "data.grad.initial").at(i);
      CHECK(initial != 0);
      CHECK(named(spec, trace, "data.grad").at(i) == Approx(initial + 1));
    }
  }
}

TEST_CASE("empty tensors and axes of one run everywhere") {
  require_consistent(
      R"("op": "linear", "inputs": {"data": [0, 3], "weight": [2, 3], "bias": [2]})");
  require_consistent(
      R"("op": "linear", "inputs": {"data": [2, 0], "weight": [3, 0], "bias": [3]})");
  require_consistent(R"("op": "linear", "inputs": {"data": [1, 1], "weight": [1, 1]})");
  require_consistent(
      R"("op": "roi_align", "attrs": {"output_size": 2}, "inputs": {"data": [1, 1, 3, 3], "rois": [0, 5]})");
  require_consistent(
      R"("op": "roi_align", "attrs": {"output_size": 1}, "inputs": {"data": [1, 1, 1, 1], "rois": [9, 5]})");
  require_consistent(
      R"("op": "deform_conv2d", "inputs": {"data": [0, 1, 2, 2], "offset": [0, 2, 2, 2], "weight": [1, 1, 1, 1]})");
  for (const std::string mode : {"bilinear", "nearest", "bicubic"}) {
    for (const std::string aligned : {"true", "false"}) {
      require_consistent(fmt::format(
          R"("op": "grid_sample", "inputs": {{"data": [1, 2, 1, 2], "grid": [1, 3, 4, 2]}},
          "attrs": {{"mode": "{}", "padding_mode": "reflection", "align_corners": {}}})",
          mode, aligned));
    }
  }
}

TEST_CASE("values near the ends of each type raise no false alarm") {
  for (const std::string scale : {"1e-310", "1e-160", "1e-41", "1e-21", "3e-7", "1e-3", "100",
                                  "3e4", "1e19", "1e38", "1e154", "1e307"}) {
    const auto input = [&](const std::string& shape) {
      return R"({"shape": )" + shape + R"(, "std": )" + scale + "}";
    };
    require_consistent(R"("op": "linear", "grad_req": "add", "inputs": {"data": )" +
                       input("[3, 9]") + R"(, "weight": )" + input("[4, 9]") + "}");
    require_consistent(
        R"("op": "rmsprop", "attrs": {"centered": true, "steps": 2}, "inputs": {"weight": [30], "grad": )" +
        input("[30]") + "}");
    require_consistent(
        R"("op": "deform_conv2d", "inputs": {"data": [1, 1, 3, 3], "weight": [2, 1, 1, 1], "offset": )" +
        input("[1, 2, 3, 3]") + "}");
    for (const std::string attrs :
         {R"({"padding_mode": "reflection"})", R"({"mode": "bicubic", "padding_mode": "border"})",
          R"({"mode": "nearest"})"}) {
      require_consistent(R"("op": "grid_sample", "attrs": )" + attrs +
                         R"(, "inputs": {"data": [1, 1, 3, 4], "grid": )" + input("[1, 2, 3, 2]") +
                         "}");
    }
    require_consistent(
        R"("op": "roi_align", "attrs": {"output_size": 2}, "inputs": {"rois": [4, 5], "data": )" +
        input("[1, 2, 3, 3]") + "}");
    require_consistent(
        R"("op": "spatial_transformer", "attrs": {"output_size": 3}, "inputs": {"theta": [1, 6], "data": )" +
        input("[1, 2, 4, 4]") + "}");
  }
}

TEST_CASE("a sampler may scale each pixel's term before their sum cancels") {
  require_consistent(
      R"("op": "grid_sample", "attrs": {"mode": "bicubic", "padding_mode": "border"}, "inputs": {
          "data": {"shape": [1, 1, 4, 90], "dist": "uniform", "low": 1.9e37, "high": 2e37}, "grid": [1, 3, 3, 2]})");
}

TEST_CASE("an optimizer's roundings may drift the same way for many steps") {
  for (const std::string centered : {"false", "true"}) {
    require_consistent(
        R"("op": "rmsprop", "inputs": {"weight": [32], "grad": [32]}, "attrs": {"steps": 150, "centered": )" +
        centered + "}");
  }
}

TEST_CASE("a box far larger than its image costs no more than the image") {
  require_consistent(R"("op": "roi_align", "attrs": {"output_size": 1},
                        "inputs": {"data": [1, 1, 4, 4], "rois": {"values": [[0, -1500, -1500, 1500, 1500]]}})");
}

TEST_CASE("samples exactly on pixel edges raise no false alarm") {
  require_consistent(R"("op": "spatial_transformer", "attrs": {"output_size": [7, 10]},
                        "inputs": {"data": [1, 2, 7, 10], "theta": {"values": [[1, 0, 0, 0, 1, 0]]}})");
  require_consistent(
      R"("op": "deform_conv2d", "attrs": {"padding": 1, "border": "clamp"}, "inputs": {"data": [1, 2, 4, 4],
                        "weight": [2, 2, 3, 3], "offset": {"shape": [1, 18, 4, 4], "dist": "integer", "low": -1, "high": 2}})");
  require_consistent(R"("op": "roi_align", "attrs": {"output_size": 3, "spatial_scale": 0.1},
                        "inputs": {"data": [1, 2, 8, 8], "rois": {"values": [[0, 0, 0, 60, 30], [0, -15, 25, 15, 85], [0, 40, 40, 10, 10]]}})");
}

TEST_CASE("NaN and infinity go through alike") {
  // The BLAS skips the products with the last column's zeros.
  require_consistent(
      R"("op": "linear", "head_grad": "output", "inputs": {"weight": {"shape": [5, 5], "dist": "constant", "value": "inf"},
                        "data": {"values": [[1, 1, 1, 1, 0], [1, 1, 1, 1, 0], [1, 1, 1, 1, 0]]}})");
  const std::string special = R"({"values": [[1, "nan"], ["inf", -2], ["-inf", 0]]})";
  require_consistent(R"("op": "relu", "inputs": {"data": )" + special + "}");
  require_consistent(R"("op": "linear", "inputs": {"weight": [2, 2], "data": )" + special + "}");
  require_consistent(
      R"("op": "rmsprop", "attrs": {"clip_gradient": 1}, "inputs": {"weight": [3, 2], "grad": )" +
      special + "}");
  require_consistent(
      R"("op": "grid_sample", "inputs": {"data": [1, 1, 2, 2], "grid": {"values": [[[[0.1, "nan"], ["inf", 0.2], [0.3, 0.4]]]]}})");
}

}  // namespace consistency::test
