#include <random>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/core/tensor_core.hpp"
#include "tests/support/catch.hpp"

namespace consistency {
namespace {

using Operands = TensorCore::Operands;

const TensorCore& core_of(std::string_view device, Operands operands) {
  return *std::ranges::find(tensor_cores, std::pair(device, operands), [](const TensorCore& core) {
    return std::pair(core.device, core.operands);
  });
}

/// `c` plus `count` products, each `a * b`.
float repeated(const TensorCore& core, std::size_t count, float a, float b, float c,
               DType sum = DType::f32) {
  const FloatFormat factors = format_of(core.operands == Operands::fp8 ? DType::e4m3 : DType::f16);
  return core.multiply_add(std::vector(count, a), std::vector(count, b), c,
                           {factors, factors, format_of(sum)});
}

}  // namespace

TEST_CASE("each generation of tensor cores keeps its own number of bits") {
  // Four terms of half, a quarter and an eighth of the step at 1.
  const auto steps_gained = [](std::string_view device, float term) {
    return (repeated(core_of(device, Operands::f16), 8, 0x1p-12F, term * 0x1p12F, 1) - 1) /
           0x1p-23F;
  };
  CHECK(steps_gained("V100", 0x1p-24F) == 0);
  CHECK(steps_gained("A100", 0x1p-24F) == 4);
  CHECK(steps_gained("A100", 0x1p-25F) == 0);
  CHECK(steps_gained("H100", 0x1p-25F) == 2);
  CHECK(steps_gained("H100", 0x1p-26F) == 0);

  const TensorCore& hopper = core_of("H100", Operands::fp8);
  CHECK(repeated(hopper, 32, 0x1p-6F, 0x1p-6F, 2) == 2 + 32 * 0x1p-12F);
  CHECK(repeated(hopper, 32, 0x1p-6F, 0x1p-6F, 4) == 4);
}

TEST_CASE("a tensor core truncates an f32 sum, and rounds an f16 one") {
  const TensorCore& core = core_of("H100", Operands::f16);
  // Three quarters of a step.
  CHECK(repeated(core, 3, 0x1p-12F, 0x1p-13F, 1) == 1);
  CHECK(repeated(core, 3, -0x1p-12F, 0x1p-13F, -1) == -1);
  CHECK(repeated(core, 3, 0x1p-6F, 0x1p-6F, 1, DType::f16) == 1 + 0x1p-10F);
  CHECK(repeated(core, 2, 256, 256, 0, DType::f16) == INFINITY);
  CHECK(std::isnan(repeated(core, 1, INFINITY, 0, 1)));
}

TEST_CASE("every tensor core adds small whole numbers exactly") {
  std::mt19937 random(7);
  for (const TensorCore& core : tensor_cores) {
    for (const std::size_t length : {1, 5, 32, 77}) {
      std::vector<float> a(length), b(length);
      float expected = 3;
      for (std::size_t k = 0; k < length; ++k) {
        a[k] = static_cast<float>(random() % 9) - 4;
        b[k] = static_cast<float>(random() % 9) - 4;
        expected += a[k] * b[k];
      }
      const FloatFormat factors = format_of(DType::e4m3);
      CHECK(core.multiply_add(a, b, 3, {factors, factors, format_of(DType::f32)}) == expected);
    }
  }
}

}  // namespace consistency
