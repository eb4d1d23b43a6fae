#include "ops/common/cpu_exp.hpp"

#include <random>

#include "libconsistency/compare/comparison.hpp"
#include "tests/support/catch.hpp"

namespace consistency::ops::cpu {

TEMPLATE_TEST_CASE("the kernels' exponential is within 2 ULP, down to the subnormal numbers", "",
                   float, double) {
  using Limits = std::numeric_limits<TestType>;
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): seeded on purpose
  std::uniform_real_distribution<TestType> below_zero(1.1 * std::log(Limits::denorm_min()), 0);
  double worst = 0;
  for (int i = 0; i < 100'000; ++i) {
    const TestType x = below_zero(random) / (i % 2 == 0 ? 1 : 100);
    const auto truth = static_cast<TestType>(std::exp(static_cast<long double>(x)));
    worst = std::max(worst, ulp_distance(exp_of_negative(x), truth, dtype_of<TestType>));
  }
  CHECK(worst <= 2);
  CHECK(exp_of_negative(TestType{0}) == 1);
  CHECK(exp_of_negative(-Limits::infinity()) == 0);
  CHECK(std::isnan(exp_of_negative(Limits::quiet_NaN())));
}

}  // namespace consistency::ops::cpu
