#include "libconsistency/run/draws.hpp"
#include "libconsistency/backend/binding.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

// Drawn sizes, and --edges.
namespace consistency::test {
namespace {

std::vector<double> edge_values(Seed seed, DType dtype = DType::f32) {
  const Spec spec =
      parse(R"({"op": "relu", "inputs": {"data": [500]}, "contexts": ["cpu:f32"], "edges": true})");
  return values_of(*own_sources(spec, Precision::usual_for(dtype), seed)[0]);
}

std::string sizes_error(const std::string& sizes, const std::string& shape) {
  return bad_input_from([&] {
    parse(R"({"op": "relu", "contexts": ["cpu:f32"], "sizes": )" + sizes +
          R"(, "inputs": {"data": )" + shape + "}}");
  });
}

}  // namespace

TEST_CASE("edge inputs meet the deformable flake at once") {
  const Spec spec = load("configs/reports/deform_conv_search.json", {.edges = true}).front();
  CHECK(failure_on(check(spec, 0, 2), "offset.grad").explanation.cause == Cause::discontinuity);
  const Spec derived =
      load("configs/reports/deform_conv_search.json", {.tolerance = "derived", .edges = true})
          .front();
  CHECK(check(derived, 0, 10).summary.failures.empty());
}

TEST_CASE("each kind of --edges is awkward in the context's own dtype") {
  const auto count = [](const std::vector<double>& values, auto predicate) {
    return std::ranges::count_if(values, [&](double x) { return predicate(std::abs(x)); });
  };
  for (Seed round = 0; round < 40; round += 8) {
    const std::vector<double> ties = edge_values(round + 1);
    CHECK(std::set(ties.begin(), ties.end()).size() < 20);
    CHECK(std::ranges::min(edge_values(round + 2)) > 3);
    const auto [low, high] = std::ranges::minmax(edge_values(round + 3));
    CHECK(high - low < 0.2);
    CHECK(count(edge_values(round + 4), [](double x) { return x > 0 && x < 0x1p-126; }) > 100);
    CHECK(count(edge_values(round + 4, DType::f16), [](double x) { return x > 0 && x < 0x1p-14; }) >
          100);
    CHECK(count(edge_values(round + 5), [](double x) { return x > 0x1p60; }) > 5);
    CHECK(count(edge_values(round + 5, DType::f16), [](double x) { return x > 65504; }) == 0);
  }
}

TEST_CASE("what --edges draws for a seed never changes") {
  std::uint64_t digest = 0;
  for (Seed seed = 0; seed < 32; ++seed) {
    for (const double value : edge_values(seed))
      digest = (digest ^ std::bit_cast<std::uint64_t>(value) >> 29) * 0x100000001b3;
  }
  CHECK(digest == 0xafb2b0a3f5497087);
}

TEST_CASE("a named size is drawn for each seed, and shared between inputs") {
  const Spec spec = parse(R"({"op": "matmul", "contexts": ["cpu:f32", "cuda-sim:f16"],
      "sizes": {"K": {"min": 1, "max": 6}, "N": {"one_of": [3, 17]}, "M": "2 * K + 1"},
      "inputs": {"a": ["M", "K"], "b": ["K", "N"]}})");
  std::set<Shape> seen;
  for (Seed seed = 0; seed < 100; ++seed) {
    const Program program = spec.resized(seed).program;
    const Shape& a = program.tensors[0].shape;
    const Shape& b = program.tensors[1].shape;
    CHECK(a == Shape{2 * b[0] + 1, b[0]});
    CHECK(spec.resized(seed).program.tensors[1].shape == b);
    seen.insert(b);
  }
  CHECK(seen.size() == 12);
  CHECK(*seen.begin() == Shape{1, 3});
  CHECK(*seen.rbegin() == Shape{6, 17});
  CHECK(check(spec, 0, 20).summary.decided == 20);
}

TEST_CASE("a seed's sizes reach attributes, index ranges and buffers, and no file is read again") {
  const Scratch scratch;
  const Tensor weight(DType::f32, {1}, std::vector{3.0});
  scratch.write_tensors("w.safetensors", {{"w", &weight}});
  scratch.write("k.py", "");
  const Spec spec = load(scratch.write("spec.json", R"json({"sizes": {"K": {"min": 2, "max": 40}},
      "inputs": {"x": ["2 * K"], "i": [9], "w": {"file": "w.safetensors"}},
      "graph": [{"op": "slice", "attrs": {"stop": "K"}, "inputs": {"data": "x"}, "output": "s"},
                {"op": "gather", "attrs": {"dim": 0}, "inputs": {"data": "s", "index": "i"}, "output": "g"},
                {"op": "mul", "inputs": {"a": "g", "b": "w"}, "output": "y"}],
      "contexts": [{"backend": "python", "dtype": "f32", "call": "k.py:f", "buffers": {"b": ["x.size + 1"]}}]})json"))
                        .front();
  std::filesystem::remove(scratch.path("w.safetensors"));

  for (Seed seed = 0; seed < 20; ++seed) {
    const Spec resized = spec.resized(seed);
    const Index k = resized.program.tensors[0].shape[0] / 2;
    CHECK(resized.sizes == "K=" + std::to_string(k));
    CHECK(resized.program.tensors[3].shape == Shape{k});
    CHECK(std::get<Integer>(resized.draws[1].distribution).high == k);
    CHECK(draw_sources(resized, seed)[2]->at(0) == 3);
    CHECK(resized.contexts[0].binding->buffers[0].shape == Shape{2 * k + 1});
  }
}

TEST_CASE("a failure states the sizes that it drew") {
  const Spec spec =
      parse(R"({"op": "exp", "contexts": ["cpu:f64", "cpu:f32"], "cast": "per_context",
      "tolerance": {"rtol": 0, "atol": 0}, "sizes": {"K": {"min": 50, "max": 99}}, "inputs": {"data": ["K"]}})");
  const Index drawn = spec.resized(3).program.tensors[0].shape[0];
  CHECK_THAT(text_of(check(spec, 3)), Catch::Contains("K=" + std::to_string(drawn)));
}

TEST_CASE("a mistake in the sizes is named") {
  CHECK_THAT(sizes_error(R"({"width": 3})", R"(["widht"])"), Catch::Contains(R"("width"?)"));
  CHECK_THAT(sizes_error(R"({"K": 3, "N": 4})", R"(["K"])"), Catch::Contains("sizes.N"));
  CHECK_THAT(sizes_error(R"({"K": "N", "N": "K"})", R"(["K"])"), Catch::Contains("itself"));
  CHECK_THAT(sizes_error(R"({"K": {"min": 5, "max": 4}})", R"(["K"])"),
             Catch::Contains("sizes.K.max"));
  CHECK_THAT(sizes_error(R"({"K": {"min": 1, "max": 4}})", R"(["K - 2"])"), Catch::Contains("K=1"));
}

TEST_CASE("seed 0 takes a tensor as it is, and later seeds draw like it") {
  const Spec spec = parse(R"({"op": "relu", "contexts": ["cpu:f64"],
      "inputs": {"data": {"values": [0.25, 0, 0.75, "-inf", 0.5, -10000, 0.3, 0.4], "dist": "like"}}})");
  const auto drawn = [&](Seed seed) {
    return values_of(*own_sources(spec, spec.contexts[0].precision, seed)[0]);
  };
  CHECK(drawn(0) == std::vector<double>{0.25, 0, 0.75, -INFINITY, 0.5, -10000, 0.3, 0.4});
  std::set<double> seen;
  for (Seed seed = 1; seed < 20; ++seed) {
    const std::vector<double> values = drawn(seed);
    CHECK((values[1] == 0 && values[3] == -INFINITY));
    for (const int i : {0, 2, 4, 5, 6, 7}) {
      CHECK((values[i] == -10000 || (values[i] >= 0.25 && values[i] <= 0.75)));
      seen.insert(values[i]);
    }
  }
  CHECK(seen.size() > 50);
}

}  // namespace consistency::test
