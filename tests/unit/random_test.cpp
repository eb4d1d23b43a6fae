#include <numeric>

#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/io/tensor_file.hpp"
#include "libconsistency/random/counter_stream.hpp"
#include "libconsistency/random/numpy_stream.hpp"
#include "libconsistency/random/portable_math.hpp"
#include "libconsistency/run/draws.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

std::vector<double> expected(const std::string& name) {
  return values_of(*TensorFile::open(source_path("tests/fixtures/random/streams.npz"))->read(name));
}

std::vector<double> drawn(const Distribution& distribution, RandomStream& stream,
                          const Shape& shape) {
  return values_of(*draw(distribution, shape, stream));
}

std::vector<double> first_input(const std::string& inputs_and_more, const std::string& name,
                                Seed seed) {
  const Spec spec =
      parse(R"({"op": "linear", "contexts": ["cpu:f32"], "inputs": )" + inputs_and_more + "}");
  return values_of(named(spec, {draw_sources(spec, seed)}, name));
}

}  // namespace

TEST_CASE("the numpy generator yields NumPy's legacy stream") {
  NumpyStream stream(1234);
  const auto require_normals = [&](const std::string& name) {
    const std::vector<double> theirs = expected(name);
    const std::vector<double> ours = drawn(Normal{}, stream, {std::ssize(theirs)});
    // NumPy's logarithm is the C library's, which misrounds about once in a thousand.
    int inexact = 0;
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      REQUIRE(ulp_distance(ours[i], theirs[i], DType::f64) <= 2);
      inexact += ours[i] != theirs[i] ? 1 : 0;
    }
    CHECK(inexact <= 2);
  };
  require_normals("normal");
  CHECK(drawn(Uniform{}, stream, {50}) == expected("uniform"));
  CHECK(drawn(Integer{0, 1000}, stream, {50}) == expected("integer"));
  CHECK(drawn(Integer{0, 1'000'000'000'000}, stream, {10}) == expected("wide_integer"));
  require_normals("normal_again");
}

TEST_CASE("skipping leaves the numpy stream where drawing would") {
  for (const Index first : {0, 1, 2}) {
    for (const Index count : {0, 1, 2, 7}) {
      NumpyStream skipped(9);
      NumpyStream consumed(9);
      skipped.skip_normal(first);
      skipped.skip_normal(count);
      skipped.skip_uniform(count);
      skipped.skip_uint32(2);
      drawn(Normal{}, consumed, {first + count});
      drawn(Uniform{}, consumed, {count + 1});
      REQUIRE(drawn(Normal{}, skipped, {3}) == drawn(Normal{}, consumed, {3}));
    }
  }
}

TEST_CASE("the counter generator follows its documented definition") {
  const Seed seed = (Seed{1} << 40) + 7;
  CounterStream for_uniform(seed, "data");
  CHECK(drawn(Uniform{}, for_uniform, {200}) == expected("counter_uniform"));
  CounterStream for_normal(seed, "data");
  CHECK_THAT(drawn(Normal{}, for_normal, {200}),
             Catch::Matchers::Approx(expected("counter_normal")).epsilon(0).margin(5e-15));
}

// The tests above say that the values are right. This one says that no bit of them has moved.
TEST_CASE("a seed draws the same bits in every release") {
  const auto digest = [](const Distribution& distribution, RandomStream&& stream) {
    std::uint64_t hash = 0;
    for (const double value : drawn(distribution, stream, {2000, 5}))
      hash = std::rotl(hash, 17) * 1'000'003 + std::bit_cast<std::uint64_t>(value);
    return hash;
  };
  CHECK(digest(Normal{1, 3}, CounterStream(7, "data")) == 0x0434c90f14be9f3bU);
  CHECK(digest(Uniform{-1, 2}, CounterStream(7, "data")) == 0x51fb630ef77a6f41U);
  CHECK(digest(Integer{-3, 10}, CounterStream(7, "data")) == 0xf5ef74aad31148c8U);
  CHECK(digest(Boxes{3, 20, 30}, CounterStream(7, "rois")) == 0xe774295fc58784b6U);
  CHECK(digest(Normal{}, NumpyStream(7)) == 0xf654c9958f728917U);
}

TEST_CASE("the portable functions agree with the C library's wider ones") {
  CounterStream stream(3, "x");
  for (const double u : drawn(Uniform{}, stream, {20000})) {
    const double x = u * u * u;
    const long double exact = std::log(static_cast<long double>(x));
    const double step = format_of(DType::f64).ulp(static_cast<double>(exact));
    REQUIRE(std::abs(portable::rounded_log(x) - exact) <= 0.501 * step);
    REQUIRE(std::abs(portable::log(x) - exact) <= 3 * step);
    const long double angle = 2 * std::numbers::pi_v<long double> * u;
    REQUIRE(std::abs(portable::direction(u).sine - std::sin(angle)) < 3e-16);
    REQUIRE(std::abs(portable::direction(u).cosine - std::cos(angle)) < 3e-16);
  }
}

TEST_CASE("a draw depends on the seed and the name, not on key order or other inputs") {
  const std::vector<double> data = first_input(R"({"data": [2, 3], "weight": [2, 3]})", "data", 5);
  CHECK(data == first_input(R"({"bias": [4], "weight": [4, 3], "data": [2, 3]})", "data", 5));
  CHECK(data != first_input(R"({"data": [2, 3], "weight": [2, 3]})", "data", 6));
  CHECK(data != first_input(R"({"data": [2, 3], "weight": [2, 3]})", "weight", 5));
}

TEST_CASE("the numpy generator draws the listed inputs first, then the others as written") {
  const std::string inputs =
      R"({"data": [1, 2], "bias": [1], "weight": [1, 2]}, "rng": {"kind": "numpy", "order": ["weight"]})";
  const std::vector<double> stream = expected("normal");
  CHECK(first_input(inputs, "weight", 1234) == std::vector{stream[0], stream[1]});
  CHECK(first_input(inputs, "data", 1234) == std::vector{stream[2], stream[3]});
  CHECK(first_input(inputs, "bias", 1234) == std::vector{stream[4]});
}

TEST_CASE("each distribution draws what its parameters say") {
  const auto data = [](const std::string& entry) {
    return first_input(R"({"weight": [1, 4], "data": )" + entry + "}", "data", 0);
  };
  CHECK(data(R"({"shape": [4], "dist": "arange", "start": 1, "step": 0.5})") ==
        std::vector{1.0, 1.5, 2.0, 2.5});
  CHECK(data(R"({"shape": [4], "dist": "constant", "value": -2})") == std::vector(4, -2.0));
  CHECK(data(R"({"values": [[1, "inf", 3, 4]]})") == std::vector<double>{1, INFINITY, 3, 4});

  const std::vector<double> integers =
      data(R"({"shape": [500, 4], "dist": "integer", "low": -1, "high": 2})");
  CHECK(std::set(integers.begin(), integers.end()) == std::set<double>{-1, 0, 1});
  const std::vector<double> uniform =
      data(R"({"shape": [500, 4], "dist": "uniform", "low": 3, "high": 5})");
  CHECK(std::ranges::min(uniform) == Approx(3.005).margin(0.005));
  CHECK(std::ranges::max(uniform) == Approx(4.995).margin(0.005));
  const std::vector<double> normal = data(R"({"shape": [2500, 4], "mean": 100, "std": 2})");
  const double mean = std::reduce(normal.begin(), normal.end()) / 1e4;
  CHECK(mean == Approx(100).margin(0.1));
  CHECK(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0) / 1e4 - mean * mean ==
        Approx(4).margin(0.3));
}

TEST_CASE("boxes cover the unscaled image and overhang it") {
  const Spec spec = parse(R"({"op": "roi_align", "attrs": {"output_size": 2, "spatial_scale": 0.5},
      "inputs": {"data": [3, 1, 10, 20], "rois": [500, 5]}, "contexts": ["cpu:f32"]})");
  const std::vector<double> rois = values_of(named(spec, {draw_sources(spec, 0)}, "rois"));
  std::set<double> images;
  double right = 0;
  for (std::size_t box = 0; box < rois.size(); box += 5) {
    images.insert(rois[box]);
    right = std::max(right, rois[box + 3]);
    REQUIRE((rois[box + 1] + rois[box + 3]) / 2 == Approx(20).margin(20));
    REQUIRE(rois[box + 4] - rois[box + 2] == Approx(10).margin(10));
  }
  CHECK(images == std::set<double>{0, 1, 2});
  CHECK(right > 50);
}

}  // namespace consistency::test
