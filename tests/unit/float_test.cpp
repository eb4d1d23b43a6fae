#include <random>

#include "libconsistency/compare/comparison.hpp"
#include "tests/support/catch.hpp"

namespace consistency {

TEST_CASE("16-bit floats have IEEE's values") {
  const auto f16 = [](std::uint16_t bits) { return static_cast<double>(std::bit_cast<F16>(bits)); };
  const auto bf16 = [](std::uint16_t bits) {
    return static_cast<double>(std::bit_cast<BF16>(bits));
  };
  CHECK(f16(0x3c00) == 1);
  CHECK(f16(0xc500) == -5);
  CHECK(f16(0x7bff) == 65504);
  CHECK(f16(0x0001) == 0x1p-24);
  CHECK(f16(0xfc00) == -INFINITY);
  CHECK(std::isnan(f16(0x7e00)));
  CHECK(bf16(0x4049) == 3.140625);
  CHECK(bf16(0x0001) == 0x1p-133);
}

TEMPLATE_TEST_CASE("every midpoint rounds to even, and a hair off it to the nearer", "", F16,
                   BF16) {
  const auto value = [](int bits) {
    return static_cast<double>(std::bit_cast<TestType>(static_cast<std::uint16_t>(bits)));
  };
  const auto bits_of = [](double x) { return int{std::bit_cast<std::uint16_t>(TestType(x))}; };
  const FloatFormat format = format_of((std::is_same_v<TestType, F16> ? DType::f16 : DType::bf16));
  int wrong = 0;
  for (int bits = 0; std::isfinite(value(bits)); ++bits) {
    const double middle = value(bits) + format.ulp(value(bits)) / 2;
    // Through float, the two beside the midpoint would first land on it.
    for (const auto& [x, expected] : {std::pair{value(bits), bits},
                                      {middle, bits + bits % 2},
                                      {std::nextafter(middle, 0), bits},
                                      {std::nextafter(middle, INFINITY), bits + 1}}) {
      wrong += bits_of(x) != expected || bits_of(-x) != (expected | 0x8000) ||
                       format.round(x) != value(expected)
                   ? 1
                   : 0;
    }
  }
  CHECK(wrong == 0);
  CHECK(std::isnan(static_cast<double>(TestType(NAN))));
}

TEST_CASE("rounding to f32's format agrees with the processor") {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const double x =
        std::ldexp(static_cast<double>(random() >> 11), static_cast<int>(random() % 300) - 210);
    REQUIRE(format_of(DType::f32).round(x) == static_cast<float>(x));
  }
}

TEST_CASE("the format common to f16 and bf16 has the digits of one and the range of the other") {
  const FloatFormat common = common_format(format_of(DType::f16), format_of(DType::bf16));
  CHECK(common.round(1 + 0x1p-9) == 1);
  CHECK(common.round(1e-9) == 0);
  CHECK(common.round(1e5) == INFINITY);
}

TEST_CASE("dtypes take their usual spellings") {
  for (const char* text : {"f32", "float32", "FP32", " float ", "np.float32"})
    CHECK(parse_dtype(text) == DType::f32);
  CHECK(parse_dtype("half") == DType::f16);
  CHECK(parse_dtype("torch.bfloat16") == DType::bf16);
  CHECK(parse_dtype("int8") == DType::i8);
  CHECK(parse_dtype("int7") == std::nullopt);
}

TEST_CASE("NaN and infinity must match in place and kind") {
  CHECK(error_ratio(NAN, NAN, 1) == 0);
  CHECK(error_ratio(INFINITY, INFINITY, INFINITY) == 0);
  for (const auto& [a, b] : {std::pair<double, double>{NAN, 1},
                             {1, NAN},
                             {INFINITY, -INFINITY},
                             {INFINITY, NAN},
                             {1, INFINITY}}) {
    CHECK(error_ratio(a, b, INFINITY) == INFINITY);
  }
}

TEST_CASE("the error is |a - b| / (atol + rtol |b|), even where that is 0 / 0") {
  const Tensor a(DType::f64, {4}, std::vector<double>{0, 3, -1, 8});
  const Tensor b(DType::f64, {4}, std::vector<double>{0, 2, -2, 8});
  const Comparison comparison = compare(a, b, {.rtol = 0.125, .atol = 0});
  CHECK(comparison.error == 4);
  CHECK(comparison.worst == 1);
  CHECK(comparison.failed == 2);
  CHECK(compare(a, b, {.rtol = 0.25, .atol = 0.5}).failed == 0);
  CHECK(error_ratio(1e-300, 0, 0) == INFINITY);
}

TEST_CASE("ULP distance counts the values in between") {
  CHECK(ulp_distance(0.054412841796875, 0.054443359375, DType::f16) == 1);
  CHECK(ulp_distance(1, 2, DType::f32) == 1 << 23);
  CHECK(ulp_distance(-0x1p-24, 0x1p-24, DType::f16) == 2);
  CHECK(ulp_distance(65504, INFINITY, DType::f16) == 1);
  CHECK(ulp_distance(1, std::nextafter(1.0, 0), DType::f64) == 1);
}

}  // namespace consistency
