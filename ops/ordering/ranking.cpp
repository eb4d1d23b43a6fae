#include "ops/ordering/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace consistency::ops::ordering {
namespace {

template <class Key>
std::vector<Index> order_of(const std::vector<Key>& keys) {
  std::vector<Index> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return keys[i]; });
  return order;
}

}  // namespace

Ranking::Ranking(std::span<const Element> elements, const Picking& picking) : picking_(picking) {
  // A NaN is the largest, except for argmin. It lies beyond the infinities.
  const long double nan_place =
      picking.gives_values || picking.largest_first ? INFINITY : -INFINITY;
  const auto key = [&](long double x, Index i) {
    constexpr long double largest = std::numeric_limits<long double>::max();
    const long double place = std::isnan(x) ? nan_place : std::clamp(x, -largest, largest);
    return Key{picking.largest_first ? -place : place, picking.is_stable ? i : 0};
  };
  std::vector<Key> true_keys;
  for (Index i = 0; const auto& [value, low, high] : elements) {
    const bool is_anything = low == -INFINITY && high == INFINITY;
    const auto [earliest, latest] =
        std::minmax({key(low, i), key(high, i), key(is_anything ? NAN : high, i)});
    earliest_.push_back(earliest);
    latest_.push_back(latest);
    true_keys.push_back(key(value, i++));
  }
  usual_ = order_of(true_keys);
  by_earliest_ = order_of(earliest_);
  by_latest_ = order_of(latest_);

  for (std::size_t i = 0; i < elements.size(); ++i) {
    const Index first = std::ranges::lower_bound(by_latest_, earliest_[i], {},
                                                 [&](Index j) { return latest_[j]; }) -
                        by_latest_.begin();
    const Index last = std::ranges::upper_bound(by_earliest_, latest_[i], {},
                                                [&](Index j) { return earliest_[j]; }) -
                       by_earliest_.begin() - 1;
    const bool moves_freely = !picking.is_sorted && first < picking.count;
    ranks_.emplace_back(moves_freely ? 0 : first,
                        moves_freely ? std::max(last, picking.count - 1) : last);
  }
}

std::pair<Index, Index> Ranking::enclosing(Index rank) const {
  if (!picking_.is_sorted) return {by_earliest_.front(), by_latest_[picking_.count - 1]};
  return {by_earliest_[rank], by_latest_[rank]};
}

bool Ranking::allows(std::span<const Index> picks) const {
  std::vector<bool> is_picked(usual_.size());
  Key reached{-INFINITY, 0};
  for (const Index pick : picks) {
    if (pick < 0 || pick >= std::ssize(usual_) || is_picked[pick]) return false;
    if (picking_.is_sorted && latest_[pick] < reached) return false;
    is_picked[pick] = true;
    reached = std::max(reached, earliest_[pick]);
  }
  return std::ranges::all_of(usual_,
                             [&](Index i) { return is_picked[i] || !(latest_[i] < reached); });
}

}  // namespace consistency::ops::ordering
