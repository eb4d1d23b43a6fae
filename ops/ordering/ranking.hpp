#pragma once

#include <span>

#include "ops/ordering/op.hpp"

namespace consistency::ops::ordering {

/// The orders in which a correct kernel may put one line. Each element is known only to lie between
/// two ends, so any order is right that never puts one before another that it is plainly after.
class Ranking {
 public:
  struct Element {
    long double value, low, high;
  };

  Ranking(std::span<const Element> elements, const Picking& picking);

  /// The element of this rank, by the true values.
  Index usual(Index rank) const { return usual_[rank]; }
  /// The first and the last rank that an element may have.
  std::pair<Index, Index> ranks_of(Index element) const { return ranks_[element]; }
  /// Two elements whose ends enclose whatever value may have this rank.
  std::pair<Index, Index> enclosing(Index rank) const;

  /// Whether a correct kernel could have picked just these, in this order.
  bool allows(std::span<const Index> picks) const;

 private:
  /// Sorts first what is to be picked first. The second part breaks ties, where the order is
  /// stable.
  using Key = std::pair<long double, Index>;

  const Picking& picking_;
  std::vector<Key> earliest_, latest_;
  std::vector<Index> usual_, by_earliest_, by_latest_;
  std::vector<std::pair<Index, Index>> ranks_;
};

}  // namespace consistency::ops::ordering
