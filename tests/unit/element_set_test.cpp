#include <random>
#include <set>

#include "libconsistency/eval/element_set.hpp"
#include "tests/support/catch.hpp"

namespace consistency::test {
namespace {

std::set<Index> members_of(const ElementSet& set) {
  std::set<Index> members;
  for (const Index i : set) members.insert(i);
  return members;
}

}  // namespace

TEST_CASE("an element set agrees with std::set") {
  std::mt19937 random(3);
  for (const Index size : {1, 64, 65, 4096, 4097, 30'000}) {
    const auto below = [&](Index end) { return static_cast<Index>(random() % end); };
    std::array<ElementSet, 2> sets{ElementSet(size), ElementSet(size)};
    std::array<std::set<Index>, 2> expected;
    for (int k = 0; k < 60; ++k) {
      const Index i = k == 0 ? size - 1 : below(size);
      sets.at(k % 2).add(i);
      expected.at(k % 2).insert(i);
    }
    REQUIRE(members_of(sets[0]) == expected[0]);
    REQUIRE(sets[0].count() == std::ssize(expected[0]));
    for (int k = 0; k < 200; ++k) {
      const Index first = below(size), stride = 1 + k % 2 * below(5);
      const Index length = below((size - first - 1) / stride + 2);
      const bool has_one = std::ranges::any_of(expected[0], [&](Index i) {
        return i >= first && (i - first) % stride == 0 && (i - first) / stride < length;
      });
      REQUIRE(sets[0].contains_any(first, length, stride) == has_one);
    }
    CHECK(ElementSet::all(size).without(sets[0]).count() == size - sets[0].count());
    sets[0].add(sets[1]);
    expected[0].merge(expected[1]);
    CHECK(members_of(sets[0]) == expected[0]);
  }
}

TEST_CASE("a thinned set is a part of the set, from all over it") {
  ElementSet thirds(90'000);
  for (Index i = 0; i < 90'000; i += 3) thirds.add(i);
  for (const ElementSet& set : {thirds, ElementSet::all(90'000)}) {
    const ElementSet thin = set.thinned(10, 8);
    CHECK(thin.count() == 80);
    CHECK(thin.without(set).is_empty());
    for (Index first = 0; first < 90'000; first += 9000) CHECK(thin.contains_any(first, 9000));
  }
}

}  // namespace consistency::test
