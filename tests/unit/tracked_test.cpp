#include <numeric>
#include <random>
#include <span>

#include "libconsistency/bounds/bound.hpp"
#include "libconsistency/numbers/choice.hpp"
#include "libconsistency/numbers/number.hpp"
#include "tests/support/catch.hpp"

namespace consistency::reference {
namespace {

const BranchSite site{"it", "the edge"};

/// Makes numbers of a kernel that computes in f32.
template <class N>
struct InF32 {
  AmbiguityLog log;
  Tracker tracker{Arithmetic::usual_for(DType::f32), log};
  const N zero{tracker};

  N whole(Index value) const { return zero.whole(value); }
  N constant(double value) const { return zero.constant(value); }
  /// 3 - 2^-24 + its rounding: f32 makes it 3.
  N just_short_of_three() const { return 2 + constant(1 - 0x1p-24); }
};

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

}  // namespace

TEMPLATE_TEST_CASE("exact arithmetic has no error, and other arithmetic does", "", Quick, QuickWide,
                   Thorough) {
  using N = TestType;
  InF32<N> f32;
  CHECK(((f32.constant(1.5) * 6 - 1) / 4).sigma() == 0);
  CHECK((f32.whole(1) / 3).sigma() == Approx(0x1p-24 / 3 / std::sqrt(3)));
  CHECK((f32.whole(6) / 3).sigma() > 0);
  // The constant's one rounding is large beside the difference.
  CHECK(accepts(1 - f32.constant(0.999), 1 - 0.999F));
  CHECK(!accepts(1 - f32.constant(0.999), 0.001001));
}

TEST_CASE("a sum's bound covers any order, for terms whose roundings do not average out") {
  InF32<Thorough> thoroughly;
  InF32<Quick> quickly;
  std::mt19937 random(2);
  std::normal_distribution<float> normal;
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<float> terms(2 + random() % 5000, normal(random));
    if (trial % 4 != 0)
      std::ranges::generate(terms,
                            [&] { return normal(random) + (trial % 4 == 1 ? 10.0F : 0.0F); });
    if (trial % 4 == 2) std::ranges::sort(terms);
    Sum<Thorough> thorough(thoroughly.zero);
    Sum<Quick> quick(quickly.zero);
    for (const float term : terms) {
      thorough += thoroughly.constant(term);
      quick += quickly.constant(term);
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
  InF32<Thorough> thoroughly;
  InF32<Quick> quickly;
  const auto sigma_of_copies = []<class N>(N third) {
    Sum<N> sum(whole_like(third, 0));
    for (int i = 0; i < 100; ++i) sum += third;
    return static_cast<double>(sum.total().sigma() / third.sigma());
  };
  // One error a hundred times over, against a hundred independent ones.
  CHECK(sigma_of_copies(thoroughly.whole(10000) / 3 - 3333) == Approx(100).epsilon(0.3));
  CHECK(sigma_of_copies(quickly.whole(10000) / 3 - 3333) == Approx(10).epsilon(0.05));
}

TEMPLATE_TEST_CASE("one ambiguous branch accepts either side and not the gap", "", Quick,
                   Thorough) {
  using N = TestType;
  InF32<N> f32;
  const Choice<N> cell = whole_number(f32.just_short_of_three(), Rounding::down, 0, 9, site);
  const N scaled = cell.select([&](Index low) { return f32.whole(low); }) * 10 + 1;
  CHECK(scaled.value() == 21);
  CHECK(accepts(scaled, 21));
  CHECK(accepts(scaled, 31));
  CHECK(!accepts(scaled, 26));

  SECTION("terms that it moves together stay together") {
    Sum<N> sum(f32.zero);
    sum += cell.indicator(2, f32.zero) * 7;
    sum += cell.indicator(3, f32.zero) * 8;
    CHECK((accepts(sum.total(), 7) && accepts(sum.total(), 8)));
    CHECK((!accepts(sum.total(), 7.5) && !accepts(sum.total(), 15)));
  }
  SECTION("two ambiguities accept their hull") {
    const N both =
        scaled +
        is_less(f32.just_short_of_three(), f32.whole(3), site).pick(f32.zero, f32.whole(100));
    CHECK((accepts(both, 21) && accepts(both, 77) && accepts(both, 131)));
    CHECK(!accepts(both, 132));
  }
}

TEST_CASE("a small jump that moves every term of a sum leaves room for their roundings") {
  InF32<Thorough> f32;
  const Thorough jump =
      is_less(f32.just_short_of_three(), f32.whole(3), site).pick(f32.zero, f32.constant(0.01));
  Sum<Thorough> sum(f32.zero);
  for (int i = 0; i < 400; ++i) sum += f32.constant(1 + i / 1000.0).stored_in(DType::bf16) + jump;
  const double noise = 0x1p-7 * std::sqrt(400.0 / 12), truth = sum.total().estimate().value;
  CHECK(accepts(sum.total(), truth + 4 + 5 * noise));
  CHECK_FALSE(accepts(sum.total(), truth + 5));
}

TEMPLATE_TEST_CASE("a branch is ambiguous only where rounding could tip it", "", Quick, Thorough) {
  using N = TestType;
  InF32<N> f32;
  CHECK(whole_number(f32.whole(2) + 1, Rounding::down, 0, 9, site).ambiguity == 0);
  CHECK(whole_number(2 + f32.constant(0.999), Rounding::down, 0, 9, site).ambiguity == 0);
  CHECK(!at_most(f32.just_short_of_three(), f32.whole(3), site).estimate().alternatives);

  const N vague = (f32.constant(1e8 + 0.3) - 100'000'000);
  const N unknown = whole_number(vague, Rounding::down, -99, 99, site).select([&](Index low) {
    return f32.whole(low);
  });
  CHECK(unknown.estimate().alternatives.is_undecidable());
  CHECK((1 / vague).estimate().alternatives.is_undecidable());
}

TEMPLATE_TEST_CASE("an exact tie accepts any subgradient", "", Quick, Thorough) {
  InF32<TestType> f32;
  const auto slope = slope_at_kink(f32.zero, f32.zero, f32.zero, f32.whole(4), site);
  CHECK(slope.value() == 0);
  CHECK((accepts(slope, 0) && accepts(slope, 2) && accepts(slope, 4)));
  CHECK(!accepts(slope, 4.1));
}

TEMPLATE_TEST_CASE("overflow and underflow are allowed where they can happen", "", Quick,
                   Thorough) {
  using N = TestType;
  InF32<N> f32;
  const N huge = f32.constant(0x1p100) * f32.constant(0x1p100);
  CHECK((accepts(huge, INFINITY) && !accepts(huge, -INFINITY) && !accepts(huge, 3e38) &&
         !accepts(huge, NAN)));
  const N back = 1 / sqrt(huge);
  CHECK((accepts(back, 0x1p-100) && accepts(back, 0) && !accepts(back, 0x1p-101)));

  const N tiny = f32.constant(0x1p-80) * f32.constant(0x1p-80) * f32.constant(0x1p100);
  CHECK((accepts(tiny, 0x1p-60) && accepts(tiny, 0)));
  CHECK((accepts(f32.whole(65520), INFINITY, DType::f16) &&
         !accepts(f32.whole(65519), INFINITY, DType::f16)));
  CHECK(!accepts(f32.whole(70000), 65504, DType::f16));
}

TEST_CASE("the final store may cost half a step, so a truncating cast fails") {
  InF32<Quick> f32;
  const Quick nearly_next = 1 + f32.constant(0.9) / 1024;
  CHECK(accepts(nearly_next, 1 + 0x1p-10, DType::f16));
  CHECK(!accepts(nearly_next, 1, DType::f16));
}

}  // namespace consistency::reference
