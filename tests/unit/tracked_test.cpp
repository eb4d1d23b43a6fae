#include <catch2/catch.hpp>
#include <numeric>
#include <random>
#include <span>

#include "libconsistency/bounds/bound.hpp"
#include "libconsistency/numbers/choice.hpp"
#include "libconsistency/numbers/number.hpp"

namespace consistency::reference {
namespace {

constexpr Tracker::Model f32_model{DType::f32, DType::f32, false, false, false};
const BranchSite site{"it", "the edge"};

template <class N>
bool accepts(const N& number, double value, DType dtype = DType::f32) {
  return Bound{number.estimate(), dtype}.ratio(value) <= 1;
}

float sum_in_lanes(std::span<const float> terms, std::size_t lanes) {
  std::vector<float> sums(lanes);
  for (std::size_t i = 0; i < terms.size(); ++i) sums[i % lanes] += terms[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

float sum_pairwise(std::span<const float> terms) {
  if (terms.size() == 1) return terms[0];
  return sum_pairwise(terms.first(terms.size() / 2)) +
         sum_pairwise(terms.subspan(terms.size() / 2));
}

/// 3 - 2^-24 + its rounding: f32 makes it 3.
template <class N>
N just_short_of_three() {
  return 2 + N::constant(1 - 0x1p-24);
}

}  // namespace

TEMPLATE_TEST_CASE("exact arithmetic has no error, and other arithmetic does", "", Quick, QuickWide,
                   Thorough) {
  using N = TestType;
  const Tracker tracker(f32_model);
  CHECK(((N::constant(1.5) * 6 - 1) / 4).sigma() == 0);
  CHECK((N(1) / 3).sigma() == Approx(0x1p-24 / 3 / std::sqrt(3)));
  CHECK((N(6) / 3).sigma() > 0);
  // The constant's one rounding is large beside the difference.
  CHECK(accepts(1 - N::constant(0.999), 1 - 0.999F));
  CHECK(!accepts(1 - N::constant(0.999), 0.001001));
}

TEST_CASE("a sum's bound covers any order, for terms whose roundings do not average out") {
  const Tracker tracker(f32_model);
  std::mt19937 random(2);
  std::normal_distribution<float> normal;
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<float> terms(2 + random() % 5000, normal(random));
    if (trial % 4 != 0)
      std::ranges::generate(terms,
                            [&] { return normal(random) + (trial % 4 == 1 ? 10.0F : 0.0F); });
    if (trial % 4 == 2) std::ranges::sort(terms);
    Sum<Thorough> thorough;
    Sum<Quick> quick;
    for (const float term : terms) {
      thorough += Thorough::constant(term);
      quick += Quick::constant(term);
    }
    const Thorough total = thorough.total();
    CAPTURE(trial, terms.size());
    REQUIRE(quick.total().sigma() <= total.sigma() * (1 + 1e-9));
    for (const std::size_t lanes : {1, 4, 8, 32})
      REQUIRE(accepts(total, sum_in_lanes(terms, lanes)));
    REQUIRE(accepts(total, sum_pairwise(terms)));
    std::ranges::shuffle(terms, random);
    REQUIRE(accepts(total, sum_in_lanes(terms, 1)));
  }
}

TEST_CASE("signed samples see the correlation that a variance misses") {
  const Tracker tracker(f32_model);
  const auto sigma_of_copies = []<class N>(N third) {
    Sum<N> sum;
    for (int i = 0; i < 100; ++i) sum += third;
    return static_cast<double>(sum.total().sigma() / third.sigma());
  };
  // One error a hundred times over, against a hundred independent ones.
  CHECK(sigma_of_copies(Thorough(10000) / 3 - 3333) == Approx(100).epsilon(0.3));
  CHECK(sigma_of_copies(Quick(10000) / 3 - 3333) == Approx(10).epsilon(0.05));
}

TEMPLATE_TEST_CASE("one doubtful branch accepts either side and not the gap", "", Quick, Thorough) {
  using N = TestType;
  const Tracker tracker(f32_model);
  const Choice<N> cell = whole_number(just_short_of_three<N>(), Rounding::down, 0, 9, site);
  const N scaled = cell.select([](Index low) { return N(low); }) * 10 + 1;
  CHECK(scaled.value() == 21);
  CHECK(accepts(scaled, 21));
  CHECK(accepts(scaled, 31));
  CHECK(!accepts(scaled, 26));

  SECTION("terms that it moves together stay together") {
    Sum<N> sum;
    sum += cell.indicator(2) * 7;
    sum += cell.indicator(3) * 8;
    CHECK((accepts(sum.total(), 7) && accepts(sum.total(), 8)));
    CHECK((!accepts(sum.total(), 7.5) && !accepts(sum.total(), 15)));
  }
  SECTION("two doubts accept their hull") {
    const N both = scaled + is_less(just_short_of_three<N>(), 3, site).pick(0, 100);
    CHECK((accepts(both, 21) && accepts(both, 77) && accepts(both, 131)));
    CHECK(!accepts(both, 132));
  }
}

TEMPLATE_TEST_CASE("a branch is in doubt only where rounding could tip it", "", Quick, Thorough) {
  using N = TestType;
  const Tracker tracker(f32_model);
  CHECK(whole_number(N(2) + 1, Rounding::down, 0, 9, site).ambiguity == 0);
  CHECK(whole_number(2 + N::constant(0.999), Rounding::down, 0, 9, site).ambiguity == 0);
  CHECK(!at_most(just_short_of_three<N>(), 3, site).estimate().alternatives);

  const N vague = (N::constant(1e8 + 0.3) - 100'000'000);
  const N unknown =
      whole_number(vague, Rounding::down, -99, 99, site).select([](Index low) { return N(low); });
  CHECK(unknown.estimate().alternatives.is_undecidable());
  CHECK((1 / vague).estimate().alternatives.is_undecidable());
}

TEMPLATE_TEST_CASE("an exact tie accepts any subgradient", "", Quick, Thorough) {
  const Tracker tracker(f32_model);
  const auto slope = slope_at_kink<TestType>(0, 0, 0, 4, site);
  CHECK(slope.value() == 0);
  CHECK((accepts(slope, 0) && accepts(slope, 2) && accepts(slope, 4)));
  CHECK(!accepts(slope, 4.1));
}

TEMPLATE_TEST_CASE("overflow and underflow are allowed where they can happen", "", Quick,
                   Thorough) {
  using N = TestType;
  const Tracker tracker(f32_model);
  const N huge = N::constant(0x1p100) * N::constant(0x1p100);
  CHECK((accepts(huge, INFINITY) && !accepts(huge, -INFINITY) && !accepts(huge, 3e38) &&
         !accepts(huge, NAN)));
  const N back = 1 / sqrt(huge);
  CHECK((accepts(back, 0x1p-100) && accepts(back, 0) && !accepts(back, 0x1p-101)));

  const N tiny = N::constant(0x1p-80) * N::constant(0x1p-80) * N::constant(0x1p100);
  CHECK((accepts(tiny, 0x1p-60) && accepts(tiny, 0)));
  CHECK((accepts(N(65520), INFINITY, DType::f16) && !accepts(N(65519), INFINITY, DType::f16)));
  CHECK(!accepts(N(70000), 65504, DType::f16));
}

TEST_CASE("the final store may cost half a step, so a truncating cast fails") {
  const Tracker tracker({DType::f16, DType::f32, false, false, false});
  const Quick nearly_next = 1 + Quick::constant(0.9) / 1024;
  CHECK(accepts(nearly_next, 1 + 0x1p-10, DType::f16));
  CHECK(!accepts(nearly_next, 1, DType::f16));
}

}  // namespace consistency::reference
