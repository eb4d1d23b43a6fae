#include "libconsistency/hunt/rule.hpp"

#include <random>

#include "tests/support/catch.hpp"

namespace consistency::test {
namespace {

hunt::Rule rule_of(Index failing, const std::function<bool(Index)>& fails, Index step = 1) {
  return hunt::find_rule(failing, step, [&](Index size) { return std::optional(fails(size)); });
}

}  // namespace

TEST_CASE("a rule is told in the simplest words that fit") {
  CHECK(rule_of(769, [](Index n) { return n % 2 == 1 && n > 512 && n < 1024; }).text() ==
        "is odd and between 513 and 1,023");
  CHECK(rule_of(65'537, [](Index n) { return n > 65'535; }).text() == "is at least 65,536");
  CHECK(rule_of(33, [](Index n) { return n % 8 != 0; }).text() == "is no multiple of 8");
  CHECK(rule_of(7, [](Index n) { return n < 20; }).text() == "is at most 19");
  CHECK(rule_of(1, [](Index n) { return n == 1; }).text() == "is 1");
  CHECK(rule_of(96, [](Index n) { return (n & (n - 1)) != 0; }).text() == "is no power of two");
  CHECK(rule_of(33, [](Index n) { return n % 32 == 1 && n > 1; }).text() ==
        "is 1 past a multiple of 32 and at least 33");
  CHECK(rule_of(
            96, [](Index n) { return n % 128 != 0; }, 32)
            .text() == "is no multiple of 128");
}

TEST_CASE("a rule that is found holds for just the sizes that fail") {
  std::mt19937 random(7);
  for (int round = 0; round < 300; ++round) {
    const Index tile = Index{1} << random() % 7, low = 2 + static_cast<Index>(random() % 3000);
    const Index high = low + 4 * tile + static_cast<Index>(random() % low);
    const auto fails = [&](Index n) {
      return n >= low && n <= high && (tile == 1 || n % tile != 0);
    };
    const Index failing = ((low + high) / 2) | 1;
    const hunt::Rule rule = rule_of(failing, fails);
    CAPTURE(tile, low, high, rule.text());
    Index wrong = 0;
    for (Index n = 1; n < 2 * high; ++n) wrong += rule.holds(n) != fails(n) ? 1 : 0;
    REQUIRE(wrong == 0);
  }
}

}  // namespace consistency::test
